// Hugging Face's Rust library, the one reference for ids, and seeded text to compare on.
import fs from 'node:fs'
import { createRequire } from 'node:module'
import os from 'node:os'
import path from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { loadCodec } from '../../dist/tokenizer/load-codec.js'

export const rust = createRequire(import.meta.url)('tokenizers')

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

export function loadWith(environment, file) {
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value)
  try {
    return loadCodec({ tokenizer: file })
  } finally {
    vi.unstubAllEnvs()
  }
}

export const loadOnEachKernel = (file) => ['', 'scalar'].map((kernel) => loadWith({ TOKENDUCT_SIMD: kernel }, file))

export function temporaryFile(content) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-'))
  onTestFinished(() => fs.rmSync(folder, { recursive: true }))
  const file = path.join(folder, 'tokenizer.json')
  fs.writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content))
  return file
}

export async function expectParity(codecs, reference, texts) {
  for (const [index, text] of texts.entries()) {
    const addSpecialTokens = index % 2 === 0
    const ids = (await reference.encode(text, null, { addSpecialTokens })).getIds()
    const decoded = await reference.decode(ids, index % 3 === 0)
    for (const codec of codecs) {
      const label = `${codec.kernel ?? codec.backend}: ${JSON.stringify(text.slice(0, 300))}`
      expect(codec.encode(text, addSpecialTokens).join(), label).toBe(ids.join())
      expect(codec.decode(ids, index % 3 === 0), label).toBe(decoded)
    }
  }
}
