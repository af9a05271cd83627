import { invalidRequest, setupFailed } from '../../core/errors.js'
import type { ModelFiles } from '../../hub/model-files.js'
import type { EmitToken, Engine, EngineInfo, SequenceSpec } from '../engine.js'
import { BlockPool } from './block-pool.js'
import { loadModel } from './load-model.js'
import type { Decoder } from './runtime.js'
import { Sequence } from './sequence.js'
import { packBatch, planStep } from './step-plan.js'

const DEFAULT_MAX_NUM_SEQS = 64
/** Larger chunks read a prompt little faster on a CPU, and every running stream stands still for a whole step. */
const DEFAULT_PROMPT_TOKENS_PER_STEP = 128

export interface OnnxEngineOptions {
  files: ModelFiles
  device: 'auto' | 'cpu' | 'webgpu' | 'cuda'
  quantization: 'auto' | 'none' | 'int8' | 'int4'
  maxModelLen?: number | undefined
  maxNumSeqs?: number | undefined
  /** The most memory that the KV cache may take. */
  cacheBytes?: number | undefined
  /** The most prompt tokens that one step reads, beside one token for each decoding sequence. */
  promptTokensPerStep?: number | undefined
}

class OnnxEngine implements Engine<Sequence> {
  readonly info: Required<EngineInfo>
  readonly #decoder: Decoder
  readonly #pool: BlockPool
  readonly #promptTokensPerStep: number

  constructor(options: OnnxEngineOptions) {
    const { device, maxNumSeqs = DEFAULT_MAX_NUM_SEQS } = options
    const quantization = options.quantization === 'auto' ? 'int8' : options.quantization
    if (device !== 'auto' && device !== 'cpu') {
      throw setupFailed(`--device ${device} is not available: the onnx engine runs on \`cpu\`.`)
    }
    if (quantization !== 'int8' && quantization !== 'none') {
      throw setupFailed(`--quantization ${quantization} is not available: the onnx engine has \`int8\` and \`none\`.`)
    }
    const { decoder, cache, vocabSize } = loadModel(options.files, { ...options, quantization, maxNumSeqs })
    this.#decoder = decoder
    this.#pool = new BlockPool(cache.blocks, cache.blockSize)
    this.#promptTokensPerStep = options.promptTokensPerStep ?? DEFAULT_PROMPT_TOKENS_PER_STEP
    this.info = {
      device: 'cpu',
      quantization,
      maxNumSeqs,
      maxModelLen: cache.maxModelLen,
      vocabSize,
      stepIntervalMs: 0,
    }
  }

  /** Never declines: a sequence waits for memory in `step`, where it can take that of a paused one. */
  start(spec: SequenceSpec): Sequence {
    // Refused here, a bad sequence fails alone. In a step it would fail the whole batch.
    const { maxModelLen, vocabSize } = this.info
    if (spec.prompt.length === 0 || spec.prompt.length + spec.maxTokens > maxModelLen) {
      const asked = `A prompt of ${spec.prompt.length} tokens with ${spec.maxTokens} more`
      throw invalidRequest(
        `${asked} cannot run: the prompt needs 1 token at least, and both must fit in ${maxModelLen}`,
      )
    }
    const stray = spec.prompt.find((id) => id >= vocabSize)
    if (stray !== undefined) throw invalidRequest(`Token id ${stray} is outside the model's ${vocabSize} ids`, 'prompt')
    return new Sequence(spec)
  }

  step(batch: readonly Sequence[], emit: EmitToken): void {
    const chunks = planStep(this.#pool.seat(batch), this.#promptTokensPerStep)
    if (chunks.length === 0) return
    this.#decoder.forward(packBatch(chunks))

    let row = 0
    let logitRow = 0
    for (const { sequence, count } of chunks) {
      sequence.computed += count
      if (sequence.pending > 0) continue
      const id = this.#decoder.sample(logitRow++, sequence.nextDraw())
      sequence.tokens.push(id)
      row = batch.indexOf(sequence, row)
      emit(row, id)
    }
  }

  release(sequence: Sequence): void {
    this.#pool.release(sequence)
  }

  close(): void {
    this.#decoder.close()
  }
}

/** Runs a safetensors model on ONNX Runtime. It blocks until the model is loaded. */
export const createOnnxEngine = (options: OnnxEngineOptions): Engine => new OnnxEngine(options)
