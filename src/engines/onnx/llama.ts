import * as v from 'valibot'
import type { Architecture, DecoderGraph } from './decoder-graph.js'
import { count, type ModelConfig, positive } from './model-config.js'
import { readRopeFrequencies } from './rope.js'
import type { Stack } from './weights.js'

const schema = v.object({
  model_type: v.string(),
  vocab_size: count,
  hidden_size: count,
  intermediate_size: count,
  num_hidden_layers: count,
  num_attention_heads: count,
  num_key_value_heads: v.optional(count),
  head_dim: v.optional(count),
  max_position_embeddings: count,
  rms_norm_eps: v.optional(positive, 1e-6),
  tie_word_embeddings: v.optional(v.boolean(), false),
  attention_bias: v.optional(v.boolean(), false),
  mlp_bias: v.optional(v.boolean(), false),
  sliding_window: v.optional(count),
  layer_types: v.optional(v.array(v.string()), []),
})

/** What `transformers` assumes for a field that the config leaves out, where the family's members differ. */
const DEFAULTS_OF_TYPE: Record<string, object> = { mistral: { sliding_window: 4096 }, qwen3: { head_dim: 128 } }

function readSettings(config: ModelConfig) {
  const fields = config.parse(schema, { ...DEFAULTS_OF_TYPE[String(config.fields.model_type)], ...config.fields })
  config.allowOnly('hidden_act', ['silu', 'swish'])
  config.allowOnly('use_sliding_window', [false])
  for (const type of fields.layer_types) config.allowOnly('layer_types', ['full_attention'], { layer_types: type })

  const type = fields.model_type
  const heads = fields.num_attention_heads
  const kvHeads = fields.num_key_value_heads ?? heads
  if (heads % kvHeads !== 0) throw config.invalid('num_attention_heads must be a multiple of num_key_value_heads')
  const headSize = fields.head_dim ?? Math.floor(fields.hidden_size / heads)
  const attentionBias = (type === 'llama' || type === 'qwen3') && fields.attention_bias
  return {
    shape: {
      layers: fields.num_hidden_layers,
      heads,
      kvHeads,
      headSize,
      vocabSize: fields.vocab_size,
      maxPositions: fields.max_position_embeddings,
    },
    width: fields.hidden_size,
    mlpWidth: fields.intermediate_size,
    epsilon: fields.rms_norm_eps,
    tiedHead: fields.tie_word_embeddings,
    qkvBias: attentionBias || type === 'qwen2',
    outputBias: attentionBias,
    mlpBias: type === 'llama' && fields.mlp_bias,
    normalizesHeads: type === 'qwen3',
    window: type === 'mistral' ? fields.sliding_window : undefined,
    frequencies: readRopeFrequencies(config, headSize),
  }
}

function build(decoder: DecoderGraph, settings: ReturnType<typeof readSettings>): string {
  const { graph, weights } = decoder
  const { width, mlpWidth, mlpBias, window } = settings
  const { layers, heads, kvHeads, headSize, vocabSize } = settings.shape
  const queryWidth = heads * headSize
  const keyWidth = kvHeads * headSize
  weights.checkpoint.refuse(`model.layers.${layers}.input_layernorm.weight`)
  const rope = decoder.rope(settings.frequencies)

  function normalize(input: string, module: string, size = width): string {
    const scale = weights.vector([[`${module}.weight`, size]])
    return graph.apply('SimplifiedLayerNormalization', [input, scale], {
      axis: -1,
      epsilon: { float: settings.epsilon },
    })
  }

  function linear(input: string, columns: number, modules: Stack, biased: boolean): string {
    const tensors = (kind: string): Stack => modules.map(([module, rows]) => [`${module}.${kind}`, rows])
    const matrix = weights.matrix(tensors('weight'), columns)
    return weights.project(input, matrix, biased ? weights.vector(tensors('bias')) : undefined)
  }

  function normalizeHeads(packed: string, module: string): string {
    const [query, key, value] = [graph.newName('query'), graph.newName('key'), graph.newName('value')]
    graph.node('Split', [packed, graph.integers([queryWidth, keyWidth, keyWidth])], [query, key, value], { axis: 1 })
    const byHead = (input: string, norm: string): string => {
      const split = graph.apply('Reshape', [input, graph.integers([0, -1, headSize])])
      return graph.apply('Flatten', [normalize(split, `${module}.${norm}`, headSize)])
    }
    return graph.apply('Concat', [byHead(query, 'q_norm'), byHead(key, 'k_norm'), value], { axis: 1 })
  }

  function attention(input: string, layer: number, module: string): string {
    const projections: Stack = [
      [`${module}.q_proj`, queryWidth],
      [`${module}.k_proj`, keyWidth],
      [`${module}.v_proj`, keyWidth],
    ]
    const projected = linear(input, width, projections, settings.qkvBias)
    const packed = settings.normalizesHeads ? normalizeHeads(projected, module) : projected
    const attended = decoder.attend(layer, packed, { scale: headSize ** -0.5, rope, window })
    return linear(attended, queryWidth, [[`${module}.o_proj`, width]], settings.outputBias)
  }

  function mlp(input: string, module: string): string {
    const gate = linear(input, width, [[`${module}.gate_proj`, mlpWidth]], mlpBias)
    const up = linear(input, width, [[`${module}.up_proj`, mlpWidth]], mlpBias)
    // x * sigmoid(alpha * x), which is SiLU when alpha is 1.
    const opened = graph.apply('com.microsoft.QuickGelu', [gate], { alpha: { float: 1 } })
    return linear(graph.apply('Mul', [opened, up]), mlpWidth, [[`${module}.down_proj`, width]], mlpBias)
  }

  const embeddings = weights.matrix([['model.embed_tokens.weight', vocabSize]], width)
  let hidden = weights.lookUp(decoder.ids, embeddings)
  for (let layer = 0; layer < layers; layer++) {
    const module = `model.layers.${layer}`
    const attended = attention(normalize(hidden, `${module}.input_layernorm`), layer, `${module}.self_attn`)
    hidden = graph.apply('Add', [hidden, attended])
    hidden = graph.apply('Add', [hidden, mlp(normalize(hidden, `${module}.post_attention_layernorm`), `${module}.mlp`)])
  }
  const head = settings.tiedHead ? embeddings : weights.matrix([['lm_head.weight', vocabSize]], width)
  return weights.project(normalize(decoder.wantedRows(hidden), 'model.norm'), head)
}

/** Llama, and the families that differ from it only in biases, norms or a window: Mistral, Qwen 2 and Qwen 3. */
export function readLlama(config: ModelConfig): Architecture {
  const settings = readSettings(config)
  return { shape: settings.shape, build: (decoder) => build(decoder, settings) }
}
