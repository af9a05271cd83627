// Small tokenizer.json files, for the settings and the faults that real ones do not show.
import { expect, test } from 'vitest'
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

const byteLevel = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true }

function definition(parts = {}, merges = [], modelParts = {}) {
  const tokens = new Set([...rust.byteLevelAlphabet().sort(), ...merges.map((pair) => pair.join(''))])
  const vocab = Object.fromEntries([...tokens].map((token, id) => [token, id]))
  const model = { type: 'BPE', vocab, merges, ...modelParts }
  return { version: '1.0', pre_tokenizer: byteLevel, decoder: byteLevel, model, ...parts }
}

async function expectNativeParity(content, texts) {
  const file = temporaryFile(content)
  const codecs = loadOnEachKernel(file)
  expect(codecs[0].fallbackReason).toBeUndefined()
  await expectParity(codecs, rust.Tokenizer.fromFile(file), texts)
}

test('added tokens with any mix of flags', async () => {
  const below = randomBelow(4)
  const contents = ['<a>', '<a>b', 'a>', 'x', 'wo', 'e\u0301e', '語 ', ' <']
  for (let seed = 0; seed < 40; seed++) {
    const flags = () => ['special', 'normalized', 'single_word', 'lstrip', 'rstrip'].map((flag) => [flag, !below(2)])
    const added_tokens = contents.map((content, id) => ({ id, content, ...Object.fromEntries(flags()) }))
    const pre_tokenizer = { ...byteLevel, add_prefix_space: seed % 2 === 0 }
    const texts = randomTexts(40, [...contents, ...contents, 'ée', ...ATOMS.slice(0, 34)], seed)
    await expectNativeParity(definition({ added_tokens, pre_tokenizer, normalizer: { type: 'NFC' } }), texts)
  }
})

test('merges in any order, with duplicates, with and without ignore_merges', async () => {
  const below = randomBelow(5)
  for (let seed = 0; seed < 20; seed++) {
    const [tokens, merges] = [['a', 'b'], []]
    while (merges.length < 30) {
      const pair = [tokens[below(tokens.length)], tokens[below(2 + (tokens.length >> 2))]]
      tokens.push(pair.join(''))
      merges.splice(below(merges.length + 1), 0, pair)
    }
    const texts = randomTexts(40, ['a', 'b', 'ab', 'aaa', 'bab', ' ', '.'], seed)
    await expectNativeParity(definition({}, merges, { ignore_merges: seed % 2 === 0 }), texts)
  }
})

test('post-processors', async () => {
  const [mark, text] = [{ SpecialToken: { id: 'm', type_id: 0 } }, { Sequence: { id: 'A', type_id: 0 } }]
  const special_tokens = { m: { id: 'm', ids: [1, 2], tokens: ['1', '2'] } }
  const template = { type: 'TemplateProcessing', single: [mark, text, mark], pair: [text], special_tokens }
  const roberta = {
    type: 'RobertaProcessing',
    cls: ['c', 3],
    sep: ['s', 4],
    trim_offsets: true,
    add_prefix_space: false,
  }
  for (const post_processor of [roberta, { type: 'Sequence', processors: [byteLevel, template] }]) {
    await expectNativeParity(definition({ post_processor }), ['', '', 'a b', 'a b'])
  }
})

test.each([
  [JSON.stringify(definition()).slice(0, -40), /damaged: model: .*the file ends/],
  [definition({}, [['a', 'missing']]), /model\.merges\[0\]: "missing" is not in the vocabulary/],
  [definition({}, [], { vocab: { a: -1 } }), /model\.vocab: expected an integer/],
  [definition({ added_tokens: [{ content: 7 }] }), /added_tokens\[0\]\.content: expected a string/],
  [`{"decoder":${'['.repeat(100_000)}`, /decoder: expected less nesting/],
])('damage is named (%#)', (content, message) => {
  expect(() => loadWith({}, temporaryFile(content))).toThrow(message)
})
