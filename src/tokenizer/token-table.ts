import type { TokenTable } from './codec.js'

export const NO_BYTES = new Uint8Array(0)

/** A leading U+FEFF is text like any other. */
export const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })

export function allocateTable(vocabSize: number, byteCount: number): TokenTable {
  return {
    bytes: new Uint8Array(new SharedArrayBuffer(byteCount)),
    offsets: new Uint32Array(new SharedArrayBuffer(4 * (vocabSize + 1))),
    special: new Uint8Array(new SharedArrayBuffer(vocabSize)),
  }
}

/** The text of `ids` from position `from` on, as it continues `opening`. */
export function decodeByTable(
  { bytes, offsets, special }: TokenTable,
  ids: ArrayLike<number>,
  skipSpecialTokens: boolean,
  { opening, from }: { opening: Uint8Array; from: number } = { opening: NO_BYTES, from: 0 },
): string {
  // An id outside the table reads as undefined, which equals neither flag.
  const alsoShown = skipSpecialTokens ? 0 : 1
  let size = opening.length
  for (let i = from; i < ids.length; i++) {
    const id = ids[i]!
    if (special[id] === 0 || special[id] === alsoShown) size += offsets[id + 1]! - offsets[id]!
  }
  const text = Buffer.allocUnsafe(size)
  text.set(opening)
  let written = opening.length
  for (let i = from; i < ids.length; i++) {
    const id = ids[i]!
    if (special[id] !== 0 && special[id] !== alsoShown) continue
    for (let at = offsets[id]!, end = offsets[id + 1]!; at < end; at++) text[written++] = bytes[at]!
  }
  return utf8.decode(text)
}
