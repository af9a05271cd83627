import { describe, expect, test } from 'vitest'
import { attachCodec } from '../../dist/tokenizer/load-codec.js'
import { effort } from '../support/effort.js'
import { familyFolder, GPT2, hubModel, ifReachable, SMOLLM2 } from '../support/models.js'
import { ATOMS, expectParity, loadOnEachKernel, loadWith, randomBelow, randomTexts, rust } from './reference.js'

const familyFile = async (name) => `${await familyFolder(name)}/tokenizer.json`
const models = [
  ['GPT-2', (await ifReachable(hubModel(GPT2)))?.tokenizer],
  ['SmolLM2', (await ifReachable(hubModel(SMOLLM2)))?.tokenizer],
  ['Qwen 3', await ifReachable(familyFile('qwen3'))],
]

for (const [name, file] of models) {
  describe.skipIf(!file)(name, () => {
    const codecs = file ? loadOnEachKernel(file) : []
    const reference = file && rust.Tokenizer.fromFile(file)

    test('random text has the ids of the reference', async () => {
      expect(codecs.map((codec) => codec.backend)).toEqual(['native', 'native'])
      await expectParity(
        codecs,
        reference,
        randomTexts(effort(500, 1500), [...ATOMS, '<|endoftext|>', '<|im_end|>', '<|im_']),
      )
    })

    test('so have long runs of one character', async () => {
      await expectParity(
        codecs,
        reference,
        ['q', ' ', '=', '漢'].map((character) => character.repeat(effort(70_000, 500_000))),
      )
    })

    test('bytes are read as TextDecoder reads them, and a lone surrogate as U+FFFD', () => {
      const [codec] = codecs
      const below = randomBelow(2)
      const pool = [0x20, 0x61, 0x80, 0x90, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xe6, 0xed, 0xf0, 0xf4, 0xff]
      for (let i = 0; i < 500; i++) {
        const bytes = Uint8Array.from({ length: below(12) }, () => pool[below(pool.length)])
        expect(codec.encode(bytes, false)).toEqual(codec.encode(new TextDecoder().decode(bytes), false))
      }
      expect(codec.encode('\udc00 half \ud83e', false)).toEqual(codec.encode('\ufffd half \ufffd', false))
    })

    test('ids stay right while the piece cache overflows', () => {
      const [codec] = codecs
      const below = randomBelow(3)
      const word = () => ` ${String.fromCharCode(...Array.from({ length: 40 }, () => 0x430 + below(32)))}`
      const text = Array.from({ length: 30_000 }, word).join('')
      for (let pass = 0; pass < 2; pass++) expect(codec.decode(codec.encode(text, false), false) === text).toBe(true)
    })

    test('an attached codec agrees, and an unknown id has no text', () => {
      const attached = attachCodec(structuredClone(codecs[0].share()))
      expect(attached.count('one, two', true)).toBe(codecs[0].encode('one, two', true).length)
      expect(attached.decode([attached.idOf('a'), attached.vocabSize, -1], false)).toBe('a')
    })

    test('the JS backend has the same token table', () => {
      const table = loadWith({ TOKENDUCT_NATIVE: '0' }, file).tokenTable()
      for (const [part, array] of Object.entries(codecs[0].tokenTable())) {
        expect(Buffer.from(array.buffer).equals(Buffer.from(table[part].buffer)), part).toBe(true)
      }
    })
  })
}
