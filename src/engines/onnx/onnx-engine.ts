import { invalidRequest } from '../../core/errors.js'
import type { ModelFiles } from '../../hub/model-files.js'
import type { EmitToken, Engine, EngineHooks, EngineInfo, SequenceSpec } from '../engine.js'
import { BlockPool } from './block-pool.js'
import type { Decoder, ModelOptions } from './decoder.js'
import { openModel } from './open-model.js'
import { createSampler } from './sampler.js'
import { Sequence } from './sequence.js'
import { packBatch, planStep } from './step-plan.js'

const DEFAULT_MAX_NUM_SEQS = 64
/** Larger chunks read a prompt little faster on a CPU, and every running stream stands still for a whole step. */
const DEFAULT_PROMPT_TOKENS_PER_STEP = 128

export interface OnnxEngineOptions extends ModelOptions {
  files: ModelFiles
  maxNumSeqs?: number | undefined
  /** The most prompt tokens that one step reads, beside one token for each decoding sequence. */
  promptTokensPerStep?: number | undefined
}

class OnnxEngine implements Engine<Sequence> {
  readonly info: Required<EngineInfo>
  readonly #decoder: Decoder
  readonly #pool: BlockPool
  readonly #promptTokensPerStep: number
  readonly #sampler = createSampler()
  #logits = new Float32Array()

  constructor(options: OnnxEngineOptions, hooks: EngineHooks) {
    const { maxNumSeqs = DEFAULT_MAX_NUM_SEQS } = options
    const { decoder, cache, vocabSize, device, quantization } = openModel(options.files, {
      ...options,
      ...hooks,
      maxNumSeqs,
    })
    this.#decoder = decoder
    this.#pool = new BlockPool(cache.blocks, cache.blockSize)
    this.#promptTokensPerStep = options.promptTokensPerStep ?? DEFAULT_PROMPT_TOKENS_PER_STEP
    this.info = {
      device,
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
    const { vocabSize } = this.info
    const packed = packBatch(chunks)
    const logitCount = packed.logitRows.length * vocabSize
    if (this.#logits.length < logitCount) this.#logits = new Float32Array(logitCount)
    this.#decoder.forward(packed, this.#logits)

    let row = 0
    let logitsAt = 0
    for (const { sequence, count } of chunks) {
      sequence.computed += count
      if (sequence.pending > 0) continue
      const id = this.#sampler.sample(this.#logits.subarray(logitsAt, logitsAt + vocabSize), sequence.nextDraw())
      logitsAt += vocabSize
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

/** Runs a model on ONNX Runtime. It blocks until the model is loaded. */
export const createOnnxEngine = (options: OnnxEngineOptions, hooks: EngineHooks = {}): Engine =>
  new OnnxEngine(options, hooks)
