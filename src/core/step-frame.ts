// A step frame is what one step made for one shard, as columns of 32-bit words. native/egress/step_frame.h reads it too.
//
//   size, rows | key (64 bits) × rows | choice × rows | id count × rows | end × rows | the rows' ids in order
import type { RequestKey } from './request-key.js'

/** Why the scheduler ended a choice. With `stopId`, the row's last id is the one that did. */
export const End = { none: 0, length: 1, stopId: 2 } as const
export type End = (typeof End)[keyof typeof End]

const HEADER_WORDS = 2
const WORDS_PER_ROW = 5
const MAX_ROWS = 4096
const MAX_IDS = 32_768

/** Two views of the memory that holds frames. Frames have an even size, which keeps the keys aligned. */
export interface FrameMemory {
  words: Uint32Array
  keys: BigUint64Array
}

export const viewFrames = (buffer: ArrayBufferLike): FrameMemory => ({
  words: new Uint32Array(buffer),
  keys: new BigUint64Array(buffer),
})

/** Gathers the rows of one frame. */
export class FrameBuilder {
  readonly #keys = new BigUint64Array(MAX_ROWS)
  readonly #choices = new Uint32Array(MAX_ROWS)
  readonly #counts = new Uint32Array(MAX_ROWS)
  readonly #ends = new Uint32Array(MAX_ROWS)
  readonly #ids = new Uint32Array(MAX_IDS)
  #rows = 0
  #idCount = 0

  get isEmpty(): boolean {
    return this.#rows === 0
  }

  /** A row begun in the second half of the ids could be cut in two, which would turn one step into two events. */
  get hasRoomForRow(): boolean {
    return this.#rows < MAX_ROWS && this.#idCount < MAX_IDS / 2
  }

  get hasRoomForId(): boolean {
    return this.#idCount < MAX_IDS
  }

  get size(): number {
    return (HEADER_WORDS + WORDS_PER_ROW * this.#rows + this.#idCount + 1) & ~1
  }

  beginRow(key: RequestKey, choice: number): void {
    this.#keys[this.#rows] = key
    this.#choices[this.#rows] = choice
    this.#counts[this.#rows++] = 0
  }

  addId(id: number, end: End): void {
    this.#ids[this.#idCount++] = id
    this.#counts[this.#rows - 1]!++
    this.#ends[this.#rows - 1] = end
  }

  /** Writes the frame at word `at`, and starts an empty one. */
  moveTo({ words, keys }: FrameMemory, at: number): void {
    const rows = this.#rows
    words[at] = this.size
    words[at + 1] = rows
    const keysAt = (at + HEADER_WORDS) >> 1
    const choicesAt = at + HEADER_WORDS + 2 * rows
    for (let row = 0; row < rows; row++) {
      keys[keysAt + row] = this.#keys[row]!
      words[choicesAt + row] = this.#choices[row]!
      words[choicesAt + rows + row] = this.#counts[row]!
      words[choicesAt + 2 * rows + row] = this.#ends[row]!
    }
    const idsAt = choicesAt + 3 * rows
    for (let i = 0; i < this.#idCount; i++) words[idsAt + i] = this.#ids[i]!
    this.#rows = 0
    this.#idCount = 0
  }
}

export type VisitRow = (key: RequestKey, choice: number, ids: Uint32Array, end: End) => void

/** Visits the rows of the frame at word `at` whose keys `wanted` holds. `ids` is valid only during the visit. */
export function readFrame(
  { words, keys }: FrameMemory,
  at: number,
  wanted: { has(key: RequestKey): boolean },
  visit: VisitRow,
): void {
  const rows = words[at + 1]!
  const choicesAt = at + HEADER_WORDS + 2 * rows
  let idsAt = choicesAt + 3 * rows
  for (let row = 0; row < rows; row++) {
    const key = keys[((at + HEADER_WORDS) >> 1) + row]!
    const count = words[choicesAt + rows + row]!
    if (wanted.has(key)) {
      visit(
        key,
        words[choicesAt + row]!,
        words.subarray(idsAt, idsAt + count),
        words[choicesAt + 2 * rows + row] as End,
      )
    }
    idsAt += count
  }
}
