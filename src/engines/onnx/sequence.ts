import type { SequenceSpec } from '../engine.js'
import type { Draw } from './sampler.js'

const NOTHING_BANNED = new Uint32Array()
const SETBACKS_TO_STARVE = 3

/** One running choice: its tokens, and how much of it the KV cache holds. */
export class Sequence {
  /** The prompt, then the output. */
  readonly tokens: number[]
  /** The cache's blocks for this sequence, in order of position. */
  readonly blocks: number[] = []
  /** How many tokens have their keys and values in those blocks. */
  computed = 0
  /** How many of the blocks, from the first, are in the prefix cache. Others may hold them too. */
  cachedBlocks = 0
  /** The tokens that the model has read for this sequence, each as often as it did. */
  #read = 0
  /** How often it lost work on the way to its next token, and `#read` when it last did. */
  #setbacks = 0
  #readAtSetback = 0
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

  get cacheSalt(): string {
    return this.#spec.cacheSalt
  }

  get generated(): number {
    return this.tokens.length - this.#spec.prompt.length
  }

  /** When the first token is due: the prompt tokens that the cache spared the model. */
  get sparedTokens(): number {
    return Math.max(0, this.#spec.prompt.length - this.#read)
  }

  /** Whether others keep taking its blocks before it gets to its next token. */
  get isStarved(): boolean {
    return this.#setbacks >= SETBACKS_TO_STARVE
  }

  advance(count: number): void {
    this.computed += count
    this.#read += count
    if (this.pending > 0) return
    this.#setbacks = 0
    this.#readAtSetback = this.#read
  }

  /** Gives up the last block, so that those it keeps are still of use. */
  popBlock(blockSize: number): number {
    const block = this.blocks.pop()!
    const room = this.blocks.length * blockSize
    if (room < this.computed && this.#read > this.#readAtSetback) {
      this.#setbacks++
      this.#readAtSetback = this.#read
    }
    this.computed = Math.min(this.computed, room)
    this.cachedBlocks = Math.min(this.cachedBlocks, this.blocks.length)
    return block
  }

  nextDraw(): Draw {
    const { sampling, minTokens } = this.#spec
    const index = this.generated
    // The native side reads 32 bits, and a larger count would wrap around to a small one.
    const topK = Math.min(sampling.topK, 0xffff_ffff)
    return { ...sampling, topK, index, banned: index < minTokens ? this.#stopIds : NOTHING_BANNED }
  }
}
