import type { SequenceSpec } from '../engine.js'
import type { Draw } from './sampler.js'

const NOTHING_BANNED = new Uint32Array()

/** One running choice: its tokens, and how much of it the KV cache holds. */
export class Sequence {
  /** The prompt, then the output. */
  readonly tokens: number[]
  /** The cache's blocks for this sequence, in order of position. */
  readonly blocks: number[] = []
  /** How many tokens have their keys and values in those blocks. */
  computed = 0
  readonly #spec: SequenceSpec
  readonly #stopIds: Uint32Array

  constructor(spec: SequenceSpec) {
    this.tokens = Array.from(spec.prompt)
    this.#spec = spec
    this.#stopIds = Uint32Array.from(spec.stopIds)
  }

  /** The tokens that the model must read before it can give the next one. */
  get pending(): number {
    return this.tokens.length - this.computed
  }

  nextDraw(): Draw {
    const { prompt, sampling, minTokens } = this.#spec
    const index = this.tokens.length - prompt.length
    // The native side reads 32 bits, and a larger count would wrap around to a small one.
    const topK = Math.min(sampling.topK, 0xffff_ffff)
    return { ...sampling, topK, index, banned: index < minTokens ? this.#stopIds : NOTHING_BANNED }
  }
}
