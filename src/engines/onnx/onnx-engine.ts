import { invalidRequest } from '../../core/errors.js'
import { Note } from '../../core/step-frame.js'
import type { ModelFiles } from '../../hub/model-files.js'
import type { EmitNote, EmitToken, Engine, EngineHooks, EngineInfo, SequenceSpec } from '../engine.js'
import { BlockPool } from './block-pool.js'
import type { Decoder, ModelOptions } from './decoder.js'
import { openModel } from './open-model.js'
import { createSampler } from './sampler.js'
import { Sequence } from './sequence.js'
import { type Chunk, packBatch, planStep } from './step-plan.js'

const DEFAULT_MAX_NUM_SEQS = 64
/** Larger steps read a prompt little faster on a CPU, and every running stream stands still for a whole step. */
const DEFAULT_BATCHED_TOKENS = { cpu: 256, gpu: 2048 }

export interface OnnxEngineOptions extends ModelOptions {
  files: ModelFiles
  maxNumSeqs?: number | undefined
  /** The tokens of one step, decodes included. */
  maxNumBatchedTokens?: number | undefined
  /** On unless it is false. */
  prefixCaching?: boolean | undefined
}

class OnnxEngine implements Engine<Sequence> {
  readonly info: Required<EngineInfo>
  readonly #decoder: Decoder
  readonly #pool: BlockPool
  readonly #tokensPerStep: number
  readonly #sampler = createSampler()
  /** A row for each sequence of a step. Those that no step has needed take no memory. */
  #logits: Float32Array

  constructor(options: OnnxEngineOptions, hooks: EngineHooks) {
    const { maxNumSeqs = DEFAULT_MAX_NUM_SEQS, prefixCaching = true } = options
    const { decoder, cache, vocabSize, device, quantization } = openModel(options.files, {
      ...options,
      ...hooks,
      maxNumSeqs,
    })
    this.#decoder = decoder
    this.#logits = new Float32Array(Math.min(maxNumSeqs, DEFAULT_MAX_NUM_SEQS) * vocabSize)
    this.#pool = new BlockPool(cache.blocks, cache.blockSize, { prefixCaching })
    this.#tokensPerStep = options.maxNumBatchedTokens ?? DEFAULT_BATCHED_TOKENS[device === 'cpu' ? 'cpu' : 'gpu']
    this.info = {
      device,
      quantization,
      maxNumSeqs,
      maxModelLen: cache.maxModelLen,
      vocabSize,
      stepIntervalMs: 0,
      lacks: ['logprobs', 'promptLogprobs', 'grammar'],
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

  step(batch: readonly Sequence[], emit: EmitToken, note: EmitNote): void {
    const seated = this.#pool.seat(batch)
    const starved = seated.find((sequence) => sequence.isStarved)
    // Prompts that are paused by turns could undo each other for ever. Nothing can take blocks within a step.
    while (starved !== undefined && starved.pending > 1) {
      this.#forward([{ sequence: starved, count: Math.min(starved.pending - 1, this.#tokensPerStep) }])
    }
    const chunks = planStep(seated, this.#tokensPerStep)
    if (chunks.length === 0) return
    this.#forward(chunks)

    const { vocabSize } = this.info
    let row = 0
    let logitsAt = 0
    for (const { sequence } of chunks) {
      if (sequence.pending > 0) continue
      const id = this.#sampler.sample(this.#logits.subarray(logitsAt, logitsAt + vocabSize), sequence.nextDraw())
      logitsAt += vocabSize
      row = batch.indexOf(sequence, row)
      if (sequence.generated === 0 && sequence.sparedTokens > 0) note(row, Note.cachedTokens, [sequence.sparedTokens])
      sequence.tokens.push(id)
      emit(row, id)
    }
  }

  release(sequence: Sequence): void {
    this.#pool.release(sequence)
  }

  close(): void {
    this.#decoder.close()
  }

  /** If the model throws, no sequence has advanced and nothing is cached. */
  #forward(chunks: readonly Chunk[]): void {
    const packed = packBatch(chunks)
    const logitCount = packed.logitRows.length * this.info.vocabSize
    if (this.#logits.length < logitCount) this.#logits = new Float32Array(logitCount)
    this.#decoder.forward(packed, this.#logits)
    for (const { sequence, count } of chunks) {
      sequence.advance(count)
      this.#pool.publish(sequence)
    }
  }
}

/** Runs a model on ONNX Runtime. It blocks until the model is loaded. */
export const createOnnxEngine = (options: OnnxEngineOptions, hooks: EngineHooks = {}): Engine =>
  new OnnxEngine(options, hooks)
