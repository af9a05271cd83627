import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { loadCodec } from '../../dist/tokenizer/load-codec.js'
import { tokenBytesOf, vocabularyOf } from '../../dist/tokenizer/token-decoder.js'

test('a token has its own bytes where the decoder has no table', () => {
  const folder = mkdtempSync(join(tmpdir(), 'tokenduct-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const tokenizer = join(folder, 'tokenizer.json')
  const decoders = [
    { type: 'Replace', pattern: { Regex: '▁' }, content: ' ' },
    { type: 'ByteFallback' },
    { type: 'Fuse' },
    { type: 'Strip', content: ' ', start: 1, stop: 0 },
  ]
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false }
  const definition = {
    normalizer: null,
    pre_tokenizer: null,
    post_processor: null,
    added_tokens: [{ id: 4, content: '</s>', special: true, ...flags }],
    decoder: { type: 'Sequence', decoders },
    model: { type: 'BPE', vocab: { a: 0, b: 1, '▁a': 2, '<0xC3>': 3, '</s>': 4 }, merges: [], byte_fallback: true },
  }
  writeFileSync(tokenizer, JSON.stringify(definition))
  const vocabulary = vocabularyOf(loadCodec({ tokenizer }))
  expect(vocabulary.table).toBeUndefined()
  const bytes = [0, 2, 3, 4, 99].map((id) => [...tokenBytesOf(vocabulary, id)])
  expect(bytes).toEqual([[97], [32, 97], [195], [...Buffer.from('</s>')], []])
})
