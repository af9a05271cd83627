// Awkward text from a seed. It imports nothing from vitest, so plain scripts can use it.

// biome-ignore format: a table
export const ATOMS = [
  ' ', ' ', ' ', '   ', '\n', '\n', '\r\n', '\t', '\v', '\u0085', '\u00a0', '\u2028', '\u3000', '\ufeff', '\0', '\x04',
  "'", "'s", "'T", "'re", "'VE", "'ll", "'d", "'ſ", '.', '?!', '—', '_', '<', 'x', 'e', 'word', 'Words', 'é', '0', '789',
  '²', '٣', '\u0301', '\u0323', '\u07fd\u0334', '\u0958', '\u212b', '\u1100', '\u1161', '\u11a8', '가', '語', 'слово',
  'ภาษา', 'क्ष', '🦉', '\u{1d7d8}', '\u{10ffff}', ' '.repeat(70), 'long'.repeat(20),
]

export function randomBelow(seed) {
  let state = seed
  return (limit) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0
    return Math.floor((state / 2 ** 32) * limit)
  }
}

/** Each text draws on a few atoms only, so that their rare sequences come up. */
export function randomTexts(count, atoms, seed = 1) {
  const below = randomBelow(seed)
  return Array.from({ length: count }, () => {
    const few = Array.from({ length: 2 + below(8) }, () => atoms[below(atoms.length)])
    return Array.from({ length: below(80) }, () => few[below(few.length)]).join('')
  })
}
