// Hugging Face's Rust library, the one reference for ids, and seeded text to compare on.
import fs from 'node:fs'
import { createRequire } from 'node:module'
import os from 'node:os'
import path from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { loadCodec } from '../../dist/tokenizer/load-codec.js'

export { ATOMS, randomBelow, randomTexts } from './seeded-text.js'

export const rust = createRequire(import.meta.url)('tokenizers')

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
