import fs from 'node:fs'

const WINDOW_BYTES = 64 * 1024
const MAX_TEXT_BYTES = 4096
const [VARINT, FIXED_64, LENGTH_DELIMITED, FIXED_32] = [0, 1, 2, 5]

export interface Span {
  start: number
  end: number
}

/** An integer field has its `value` and an empty span. */
export interface Field extends Span {
  number: number
  value: number
}

/** Walks a Protocol Buffers file without reading the payloads that the caller passes over. */
export class ProtobufFile {
  readonly #descriptor: number
  readonly #window = Buffer.alloc(WINDOW_BYTES)
  #held: Span = { start: 0, end: 0 }

  constructor(descriptor: number) {
    this.#descriptor = descriptor
  }

  *fields({ start, end }: Span): Generator<Field> {
    let at = start
    const varint = (): number => {
      for (let value = 0, scale = 1; at < end && scale < 2 ** 70; scale *= 128) {
        const byte = this.#byteAt(at++)
        value += (byte & 0x7f) * scale
        if (byte < 0x80) return value
      }
      throw new Error(`a number is unfinished at byte ${at}`)
    }
    while (at < end) {
      const tag = varint()
      let [value, length] = [0, 0]
      if (tag % 8 === VARINT && tag > 0) value = varint()
      else if (tag % 8 === LENGTH_DELIMITED) length = varint()
      else if (tag % 8 === FIXED_32) length = 4
      else if (tag % 8 === FIXED_64) length = 8
      else throw new Error(`there is no field at byte ${at}`)
      if (at + length > end) throw new Error(`a field runs to byte ${at + length}, past the end at ${end}`)
      yield { number: Math.floor(tag / 8), value, start: at, end: at + length }
      at += length
    }
  }

  text({ start, end }: Span): string {
    const length = Math.min(end - start, MAX_TEXT_BYTES)
    return Buffer.from(Array.from({ length }, (_, index) => this.#byteAt(start + index))).toString()
  }

  #byteAt(position: number): number {
    if (position < this.#held.start || position >= this.#held.end) {
      const length = fs.readSync(this.#descriptor, this.#window, 0, WINDOW_BYTES, position)
      this.#held = { start: position, end: position + length }
    }
    return this.#window[position - this.#held.start]!
  }
}
