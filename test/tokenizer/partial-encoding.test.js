// Encoding with hidden added tokens, and encoding up to a limit.
import { describe, expect, test } from 'vitest'
import { familyFolder, ifReachable } from '../support/models.js'
import { ATOMS, loadOnEachKernel, loadWith, randomTexts } from './reference.js'

for (const [family, control] of [
  ['qwen3', '<|im_end|>'],
  ['llama2', '</s>'],
]) {
  const folder = await ifReachable(familyFolder(family))
  describe.skipIf(!folder)(family, () => {
    const file = `${folder}/tokenizer.json`
    const codecs = folder ? [...loadOnEachKernel(file), loadWith({ TOKENDUCT_NATIVE: '0' }, file)] : []

    test('every backend lists the same added tokens', () => {
      expect(codecs[0].addedTokens).toContainEqual(expect.objectContaining({ content: control, special: true }))
      for (const codec of codecs) expect(codec.addedTokens).toEqual(codecs[0].addedTokens)
    })

    test('a hidden token is plain text', () => {
      for (const codec of codecs) {
        const id = codec.idOf(control)
        expect(codec.encodePlain(`a ${control}`, new Set(), true)).toEqual(codec.encode(`a ${control}`, false))
        const ids = codec.encodePlain(`a ${control}`, new Set([id]), true)
        expect(ids).not.toContain(id)
        expect(codec.decode(ids, false)).toBe(`a ${control}`)
      }
    })

    test('a limit admits exactly the texts that fit', () => {
      for (const text of [...randomTexts(60, [...ATOMS, control]), ' '.repeat(3000), '='.repeat(3000)]) {
        for (const codec of codecs) {
          const ids = codec.encode(text, true)
          expect(codec.encodeWithin(text, true, ids.length)).toEqual(ids)
          expect(codec.encodeWithin(text, true, ids.length - 1)).toBeUndefined()
        }
      }
    })

    test('30 MB are refused', () => {
      for (const codec of codecs) expect(codec.encodeWithin('q'.repeat(30e6), true, 8000)).toBeUndefined()
    })
  })
}
