export interface Token {
  index: number
  id: number
  bytes: number[]
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })

export const hexOf = (bytes: number[]): string => bytes.map((byte) => byte.toString(16).padStart(2, '0')).join(' ')

/** Undefined unless the bytes are whole characters. */
export function textOf(bytes: number[]): string | undefined {
  try {
    return utf8.decode(Uint8Array.from(bytes))
  } catch {
    return undefined
  }
}

/** Tokens that share a character go together. Most runs are one token. */
export function runsOf(tokens: Token[]): Token[][] {
  const runs: Token[][] = []
  for (const token of tokens) {
    const continuesCharacter = ((token.bytes[0] ?? 0) & 0xc0) === 0x80
    if (continuesCharacter && runs.length > 0) runs.at(-1)!.push(token)
    else runs.push([token])
  }
  return runs
}

/** Spells out what has no shape of its own, or would reorder its neighbours. */
export const visible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}]/gu, (character) =>
    character === '\n' ? '↵' : character === '\t' ? '⇥' : `\\u{${character.codePointAt(0)!.toString(16)}}`,
  )
