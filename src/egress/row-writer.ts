import { type OutputRow, OutputStatus } from '../core/output-batch.js'
import type { Seat } from '../core/request-board.js'
import type { EventTemplate } from './event-template.js'
import type { Output } from './reply.js'

const NO_BYTES = Buffer.alloc(0)
/** A buffer larger than this is not kept from one batch to the next. */
const MOST_KEPT_BYTES = 64 * 1024

// A spliced event is shorter than 64 KiB, so its WebSocket frame has one of the two short headers.
const TEXT_FRAME = 0x81
const LENGTH_IN_2_BYTES = 126

/** Gathers one request's bytes for the next output batch. */
export class RowWriter implements Output {
  #bytes = NO_BYTES
  #length = 0
  #status: OutputStatus = OutputStatus.more
  #isListed = false

  /** It joins `written` whenever it has something to take. `opening` gives the bytes that go ahead of the first. */
  constructor(
    private readonly seat: Seat,
    private readonly written: RowWriter[],
    private opening: (() => Uint8Array) | undefined,
  ) {}

  write(bytes: Uint8Array, status: OutputStatus): void {
    this.#reserve(bytes.length)
    this.#bytes.set(bytes, this.#length)
    this.#length += bytes.length
    this.#status = status
  }

  splice(template: EventTemplate, text: string, number: number): void {
    this.#reserve(4 + template.mostBytes(text))
    const bytes = this.#bytes
    const start = this.#length
    this.#length = template.write(bytes, template.isFramed ? start + 4 : start, text, number)
    if (!template.isFramed) return
    const length = this.#length - start - 4
    bytes[start] = TEXT_FRAME
    bytes[start + 1] = Math.min(length, LENGTH_IN_2_BYTES)
    if (length >= LENGTH_IN_2_BYTES) return void bytes.writeUInt16BE(length, start + 2)
    bytes.copyWithin(start + 2, start + 4, this.#length)
    this.#length -= 2
  }

  /** A reply that has written nothing stays without an opening, so that its fault can still be a status. */
  interrupt(): void {
    this.opening = undefined
    this.write(NO_BYTES, OutputStatus.interrupted)
  }

  /** The row is good until the next write. */
  take(): OutputRow {
    const parts = [new Uint8Array(this.#bytes.buffer, this.#bytes.byteOffset, this.#length)]
    if (this.#bytes.length > MOST_KEPT_BYTES) this.#bytes = NO_BYTES
    this.#length = 0
    this.#isListed = false
    return { seat: this.seat, parts, status: this.#status }
  }

  #reserve(count: number): void {
    if (!this.#isListed) this.#list()
    if (this.#length + count <= this.#bytes.length) return
    const larger = Buffer.allocUnsafe(Math.max(this.#length + count, 2 * this.#bytes.length))
    this.#bytes.copy(larger, 0, 0, this.#length)
    this.#bytes = larger
  }

  #list(): void {
    this.#isListed = true
    this.written.push(this)
    const { opening } = this
    this.opening = undefined
    if (opening) this.write(opening(), OutputStatus.more)
  }
}
