import type { Codec } from './codec.js'

/** The ids that a post-processor puts around a text's own. */
export interface Frame {
  opening: Uint32Array
  closing: Uint32Array
}

export const NO_IDS = new Uint32Array(0)
const NO_FRAME: Frame = { opening: NO_IDS, closing: NO_IDS }
const frames = new WeakMap<Codec, Frame>()

export function joinIds(parts: readonly Uint32Array[]): Uint32Array {
  const joined = new Uint32Array(parts.reduce((sum, part) => sum + part.length, 0))
  let at = 0
  for (const part of parts) {
    joined.set(part, at)
    at += part.length
  }
  return joined
}

export const startsWithIds = (ids: Uint32Array, prefix: Uint32Array): boolean =>
  prefix.every((id, at) => ids[at] === id)

export function commonSuffixLength(a: Uint32Array, b: Uint32Array): number {
  let length = 0
  while (length < a.length && a[a.length - 1 - length] === b[b.length - 1 - length]) length++
  return length
}

/** A post-processor adds the same ids to every text, so one sample shows them on either backend. */
function probeFrame(codec: Codec): Frame {
  const sample = `a 1 ${codec.decode([0, codec.vocabSize >> 1, codec.vocabSize - 1], false)} b`
  const own = codec.encode(sample, false)
  const framed = codec.encode(sample, true)
  let start = 0
  while (start + own.length < framed.length && !startsWithIds(framed.subarray(start), own)) start++
  return { opening: framed.slice(0, start), closing: framed.slice(start + own.length) }
}

export function frameOf(codec: Codec, addSpecialTokens: boolean): Frame {
  if (!addSpecialTokens) return NO_FRAME
  if (!frames.has(codec)) frames.set(codec, probeFrame(codec))
  return frames.get(codec)!
}
