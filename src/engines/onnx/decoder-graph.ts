import type { CachePlan } from './cache-plan.js'
import type { Checkpoint } from './checkpoint.js'
import { OnnxGraph } from './onnx-graph.js'
import { ropeTables } from './rope.js'
import type { WeightRecipe } from './runtime.js'
import { type Quantization, Weights } from './weights.js'

export interface ModelShape {
  layers: number
  heads: number
  kvHeads: number
  headSize: number
  vocabSize: number
  maxPositions: number
}

/** A model whose config has been read and accepted. */
export interface Architecture {
  shape: ModelShape
  /** Adds the model's nodes, and returns the logits. */
  build(decoder: DecoderGraph): string
}

export interface AttentionOptions {
  scale: number
  /** The names of the tables from `DecoderGraph.rope`. */
  rope?: readonly string[]
  /** How many positions a token sees, its own included. */
  window?: number | undefined
}

/**
 * What every architecture's graph shares: the inputs of a ragged batch, and attention over the paged cache.
 * Hidden states are [tokens, width], with no batch axis. native/runtime/decoder.cc binds these names.
 */
export class DecoderGraph {
  readonly graph = new OnnxGraph()
  readonly weights: Weights
  readonly ids = this.graph.input('ids', 'int32', ['tokens'])
  readonly positions = this.graph.input('positions', 'int32', ['tokens'])
  readonly #logitRows = this.graph.input('logit_rows', 'int32', ['rows'])
  readonly #batchLayout = [
    this.graph.input('cumulative_lengths', 'int32', ['sequences_and_end']),
    this.graph.input('past_lengths', 'int32', ['sequences']),
    this.graph.input('block_table', 'int32', ['sequences', 'table_width']),
  ]
  readonly #shape: ModelShape
  readonly #cache: CachePlan

  constructor(shape: ModelShape, cache: CachePlan, checkpoint: Checkpoint, quantization: Quantization) {
    this.#shape = shape
    this.#cache = cache
    this.weights = new Weights(this.graph, checkpoint, quantization)
  }

  rope(frequencies: Float32Array): string[] {
    const { cos, sin } = ropeTables(frequencies, this.#cache.maxModelLen)
    return [cos, sin].map((table) => this.graph.floats(table, [this.#cache.maxModelLen, frequencies.length]))
  }

  /** `packedQkv` holds each token's queries, keys and values, end to end. */
  attend(layer: number, packedQkv: string, { scale, rope = [], window }: AttentionOptions): string {
    const { graph } = this
    const { heads, kvHeads, headSize } = this.#shape
    const cacheShape = [this.#cache.blocks, this.#cache.blockSize, kvHeads, headSize]
    const caches = [`key_cache.${layer}`, `value_cache.${layer}`].map((name) =>
      graph.input(name, 'float32', cacheShape),
    )
    const updated = caches.map((name) => graph.output(`${name}.updated`, 'float32', cacheShape))
    const attended = graph.declare(graph.newName('attended'), 'float32', ['tokens', heads * headSize])
    const inputs = [packedQkv, '', '', ...caches, ...this.#batchLayout, ...rope]
    graph.node('tokenduct.PagedAttention', inputs, [attended, ...updated], {
      num_heads: heads,
      kv_num_heads: kvHeads,
      scale: { float: scale },
      do_rotary: rope.length > 0 ? 1 : 0,
      local_window_size: window ?? -1,
    })
    return attended
  }

  /** Drops the tokens whose logits nobody needs, before the head spends its time on them. */
  wantedRows(hidden: string): string {
    return this.graph.apply('Gather', [hidden, this.#logitRows])
  }

  finish(logits: string): { graph: Uint8Array; weights: WeightRecipe[] } {
    this.graph.node('Identity', [logits], [this.graph.output('logits', 'float32', ['rows', this.#shape.vocabSize])])
    return { graph: this.graph.encode(), weights: this.weights.recipes }
  }
}
