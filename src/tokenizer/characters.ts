// Positions in a text that is either a string (UTF-16 units) or UTF-8 bytes.
import { utf8 } from './token-table.js'

export type Text = string | Uint8Array

export const sliceOf = (text: Text, start: number, end?: number): Text =>
  typeof text === 'string' ? text.slice(start, end) : text.subarray(start, end)

export const stringOf = (text: Text): string => (typeof text === 'string' ? text.toWellFormed() : utf8.decode(text))

/** The last position up to `at` where a cut splits no character. */
export function boundaryBefore(text: Text, at: number): number {
  if (at <= 0 || at >= text.length) return Math.max(0, Math.min(at, text.length))
  if (typeof text === 'string') return text.codePointAt(at - 1)! > 0xffff ? at - 1 : at
  for (let start = at; start >= Math.max(0, at - 3); start--) if ((text[start]! & 0xc0) !== 0x80) return start
  // No character has four continuation bytes, so this one stands alone.
  return at
}

const utf8LengthOf = (code: number): number => (code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4)

/** For each position in `decoded` that lies between characters, the same position in the bytes that it came from. */
export function bytePositionsOf(bytes: Uint8Array, decoded: string): Uint32Array {
  const positions = new Uint32Array(decoded.length + 1)
  for (let unit = 0, at = 0; unit < decoded.length; ) {
    const code = decoded.codePointAt(unit)!
    let length = utf8LengthOf(code)
    if (code === 0xfffd) {
      // It stands for itself, or for one to three bytes that are not UTF-8.
      length = Math.min(length, bytes.length - at)
      while (length > 1 && utf8.decode(bytes.subarray(at, at + length)) !== '\ufffd') length--
    }
    if (code > 0xffff) positions[++unit] = at
    at += length
    positions[++unit] = at
  }
  return positions
}
