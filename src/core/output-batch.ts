// An output batch holds ready-to-write bytes, one run for each request. native/egress/outbox.cc writes it too.
//
//   rows | (slot, ticket, length, status) × rows, as 32-bit words | the rows' bytes in order
import type { Seat } from './request-board.js'

export const OutputStatus = { more: 0, done: 1, interrupted: 2 } as const
export type OutputStatus = (typeof OutputStatus)[keyof typeof OutputStatus]

const WORDS_PER_ROW = 4

export interface OutputRow {
  seat: Seat
  parts: Uint8Array[]
  status: OutputStatus
}

export function writeBatch(rows: readonly OutputRow[]): ArrayBuffer {
  const lengths = rows.map(({ parts }) => parts.reduce((sum, part) => sum + part.length, 0))
  let at = 4 * (1 + WORDS_PER_ROW * rows.length)
  const bytes = new Uint8Array(lengths.reduce((sum, length) => sum + length, at))
  const header = new Uint32Array(bytes.buffer, 0, at / 4)
  header[0] = rows.length
  for (const [row, { seat, parts, status }] of rows.entries()) {
    header.set([seat.slot, seat.ticket, lengths[row]!, status], 1 + WORDS_PER_ROW * row)
    for (const part of parts) {
      bytes.set(part, at)
      at += part.length
    }
  }
  return bytes.buffer
}

export type VisitOutput = (slot: number, ticket: number, bytes: Uint8Array, status: OutputStatus) => void

export function readBatch(batch: ArrayBuffer, visit: VisitOutput): void {
  const words = new Uint32Array(batch, 0, batch.byteLength >>> 2)
  const headerWords = 1 + WORDS_PER_ROW * words[0]!
  let at = 4 * headerWords
  for (let row = 1; row < headerWords; row += WORDS_PER_ROW) {
    const length = words[row + 2]!
    visit(words[row]!, words[row + 1]!, new Uint8Array(batch, at, length), words[row + 3] as OutputStatus)
    at += length
  }
}
