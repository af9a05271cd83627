import type { Sequence } from './sequence.js'

/** Lends the KV cache's blocks to sequences. */
export class BlockPool {
  readonly #blocks: number
  readonly #blockSize: number
  readonly #holders = new Set<Sequence>()
  /** Lent again before any untouched block, so the memory in use never passes that of the busiest moment. */
  readonly #returned: number[] = []
  #firstUntouched = 0

  constructor(blocks: number, blockSize: number) {
    this.#blocks = blocks
    this.#blockSize = blockSize
  }

  get free(): number {
    return this.#returned.length + this.#blocks - this.#firstUntouched
  }

  /**
   * Finds room for all the tokens of as many sequences as it can, oldest first, and returns those sequences.
   * Blocks are taken from paused sequences, then from the youngest; these will compute the lost tokens again. Nothing
   * running is displaced by a younger sequence, and the pool holds any one sequence, so the oldest always has room.
   */
  seat(batch: readonly Sequence[]): Sequence[] {
    const seated: Sequence[] = []
    let olderOneWaits = false
    for (const [place, sequence] of batch.entries()) {
      const needed = Math.ceil(sequence.tokens.length / this.#blockSize) - sequence.blocks.length
      // Blocks that come free are kept for the one that waits: it would only take them back, and waste the work.
      if (needed > 0 && olderOneWaits) continue
      if (needed > this.free && !this.#preempt(needed, batch, place)) {
        olderOneWaits = true
        continue
      }
      for (let i = 0; i < needed; i++) sequence.blocks.push(this.#returned.pop() ?? this.#firstUntouched++)
      this.#holders.add(sequence)
      seated.push(sequence)
    }
    return seated
  }

  release(sequence: Sequence): void {
    this.#takeBack(sequence, sequence.blocks.length)
  }

  /** Takes from the end, so that what the sequence keeps is still of use. */
  #takeBack(sequence: Sequence, most: number): void {
    const kept = Math.max(sequence.blocks.length - most, 0)
    for (const block of sequence.blocks.splice(kept)) this.#returned.push(block)
    sequence.computed = Math.min(sequence.computed, kept * this.#blockSize)
    if (kept === 0) this.#holders.delete(sequence)
  }

  /** Makes `needed` blocks free for `batch[place]`, or disturbs nobody and returns false. */
  #preempt(needed: number, batch: readonly Sequence[], place: number): boolean {
    const running = new Set(batch)
    const paused = [...this.#holders].filter((holder) => !running.has(holder))
    const victims = [...batch.slice(place + 1), ...paused]
    if (victims.reduce((sum, victim) => sum + victim.blocks.length, this.free) < needed) return false
    while (this.free < needed) this.#takeBack(victims.pop()!, needed - this.free)
    return true
  }
}
