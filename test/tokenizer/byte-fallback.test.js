// SentencePiece BPE: small files in every native form, and the real families.

import { describe, expect, test } from 'vitest'
import { effort } from '../support/effort.js'
import { familyFolder, ifReachable } from '../support/models.js'
import {
  ATOMS,
  expectParity,
  loadOnEachKernel,
  loadWith,
  randomBelow,
  randomTexts,
  rust,
  temporaryFile,
} from './reference.js'

const replace = (from, content) => ({ type: 'Replace', pattern: { String: from }, content })
const metaspace = (prepend_scheme, split) => ({ type: 'Metaspace', replacement: '▁', prepend_scheme, split })
const decoders = (...steps) => ({ type: 'Sequence', decoders: steps })
const unmark = [replace('▁', ' '), { type: 'ByteFallback' }, { type: 'Fuse' }]
const stripping = decoders(...unmark, { type: 'Strip', content: ' ', start: 1, stop: 0 })

const FORMS = {
  'Prepend and Replace': {
    normalizer: { type: 'Sequence', normalizers: [{ type: 'Prepend', prepend: '▁' }, replace(' ', '▁')] },
    decoder: stripping,
  },
  'Replace alone': {
    normalizer: replace(' ', '▁'),
    pre_tokenizer: { type: 'Split', pattern: { String: ' ' }, behavior: 'MergedWithPrevious', invert: false },
    decoder: decoders(...unmark),
  },
  'Replace and Metaspace': {
    normalizer: replace(' ', '▁'),
    pre_tokenizer: metaspace('first', false),
    decoder: stripping,
  },
}
for (const scheme of ['always', 'first', 'never']) {
  FORMS[`Metaspace, ${scheme}`] = { pre_tokenizer: metaspace(scheme, false), decoder: stripping }
  FORMS[`Metaspace, ${scheme}, split`] = { pre_tokenizer: metaspace(scheme, true), decoder: metaspace(scheme, true) }
}

const LETTERS = ['▁', 'a', 'b', '.', 'é', '語', '🦉']
const byteToken = (byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`

/** Its merges come in any order, and some cross a marker. */
function randomModel(below, { bytes = 256, ...parts } = {}) {
  const [tokens, merges] = [[...LETTERS], []]
  while (merges.length < 25) {
    const pair = [tokens[below(tokens.length)], tokens[below(LETTERS.length + (merges.length >> 1))]]
    tokens.push(pair.join(''))
    merges.splice(below(merges.length + 1), 0, pair)
  }
  const all = new Set(['<unk>', ...Array.from({ length: bytes }, (_, byte) => byteToken(byte)), ...tokens])
  const vocab = Object.fromEntries([...all].map((token, id) => [token, id]))
  return { type: 'BPE', vocab, merges, unk_token: '<unk>', byte_fallback: true, fuse_unk: true, ...parts }
}

async function expectNativeParity(definition, texts) {
  const file = temporaryFile({ version: '1.0', ...definition })
  const codecs = loadOnEachKernel(file)
  expect(codecs[0].fallbackReason).toBeUndefined()
  await expectParity(codecs, rust.Tokenizer.fromFile(file), texts)
  for (const text of texts) {
    const ids = codecs[0].encode(text, false)
    expect(codecs[0].encodeWithin(text, false, ids.length)).toEqual(ids)
  }
}

const TEXT_ATOMS = [...LETTERS, ' ', ' ', '  ', '\n', 'z', 'ß', '漢', '\u{10ffff}', '<0x41>']

describe.each(Object.entries(FORMS))('%s', (_, form) => {
  test('added tokens with any mix of flags', async () => {
    const below = randomBelow(6)
    const contents = ['<s>', '<s>a', 'ab', 'x y', '▁<', '.\n']
    for (let seed = 0; seed < effort(4, 12); seed++) {
      const flags = () => ['special', 'normalized', 'single_word', 'lstrip', 'rstrip'].map((flag) => [flag, !below(2)])
      const added_tokens = contents.map((content, id) => ({ id, content, ...Object.fromEntries(flags()) }))
      for (const token of added_tokens) token.normalized &&= seed % 3 > 0
      const texts = randomTexts(25, [...contents, ...TEXT_ATOMS], seed)
      await expectNativeParity({ ...form, added_tokens, model: randomModel(below) }, texts)
    }
  })

  test('unknown characters, fused or not, with all, some or no fallback bytes', async () => {
    const below = randomBelow(7)
    for (const fuse_unk of [true, false]) {
      for (const parts of [{}, { bytes: 0xd0 }, { bytes: 0x60 }, { byte_fallback: false }]) {
        const texts = [...randomTexts(25, TEXT_ATOMS, below(1000)), '漢'.repeat(3000)]
        await expectNativeParity({ ...form, model: randomModel(below, { fuse_unk, ...parts }) }, texts)
      }
    }
  })
})

test('text that follows an added token gets no marker under the scheme "first"', () => {
  const file = temporaryFile({ ...FORMS['Metaspace, first'], model: randomModel(randomBelow(8)) })
  for (const codec of [loadWith({}, file), loadWith({ TOKENDUCT_NATIVE: '0' }, file)]) {
    expect([...codec.encodePlain('z', new Set(), true)]).toEqual([codec.idOf('▁'), codec.idOf('<0x7A>')])
    expect([...codec.encodePlain('z', new Set(), false)]).toEqual([codec.idOf('<0x7A>')])
  }
})

test.each([
  [
    { model: randomModel(randomBelow(9), { bytes: 0, unk_token: '?' }) },
    /model\.unk_token: "\?" is not in the vocabulary/,
  ],
  [{ pre_tokenizer: metaspace('often', false) }, /pre_tokenizer\.prepend_scheme: expected always, first or never/],
  [{ normalizer: { type: 'Replace', pattern: 3 } }, /normalizer\.pattern: expected/],
])('damage is named (%#)', (parts, message) => {
  const file = temporaryFile({ ...FORMS['Metaspace, first'], model: randomModel(randomBelow(9)), ...parts })
  expect(() => loadWith({}, file)).toThrow(message)
})

for (const family of ['llama2', 'gemma3']) {
  const folder = await ifReachable(familyFolder(family))
  describe.skipIf(!folder)(family, () => {
    const file = `${folder}/tokenizer.json`
    const codecs = folder ? loadOnEachKernel(file) : []
    const reference = folder && rust.Tokenizer.fromFile(file)

    test('random text has the ids of the reference', async () => {
      expect(codecs.map((codec) => codec.backend)).toEqual(['native', 'native'])
      const atoms = [...ATOMS, '▁', '▁▁', '> </', '<s>', '</s>', '<start_of_turn>', '<unused12>', '<table>']
      await expectParity(codecs, reference, randomTexts(effort(100, 600), atoms))
    })

    test('so have long runs of one character', async () => {
      await expectParity(
        codecs,
        reference,
        ['q', ' ', '=', '漢'].map((character) => character.repeat(effort(70_000, 500_000))),
      )
    })

    test('bytes that are not UTF-8 decode as TextDecoder decodes them', () => {
      const below = randomBelow(10)
      const pool = [0x0a, 0x80, 0x90, 0xa0, 0xbb, 0xbf, 0xc0, 0xc3, 0xe0, 0xe6, 0xed, 0xef, 0xf0, 0xf4, 0xff]
      const decoder = new TextDecoder('utf-8', { ignoreBOM: true })
      for (let i = 0; i < 500; i++) {
        const bytes = Uint8Array.from({ length: below(12) }, () => pool[below(pool.length)])
        const ids = Array.from(bytes, (byte) => codecs[0].idOf(byteToken(byte)))
        expect(codecs[0].decode(ids, false)).toBe(decoder.decode(bytes))
      }
    })

    test('only a token that opens the text loses its space', () => {
      const [codec] = codecs
      const opening = family === 'llama2' ? 'green' : ' green'
      expect(Buffer.from(codec.firstTokenBytes(codec.idOf('▁green'))).toString()).toBe(opening)
      expect(codec.decode([-1, codec.idOf('▁green'), codec.idOf('▁green')], false)).toBe(`${opening} green`)
    })
  })
}
