import { describe, expect, test, vi } from 'vitest'
import { Tokenizer } from '../../dist/index.js'
import { truncatedIds } from '../../dist/tokenizer/truncation.js'
import { effort } from '../support/effort.js'
import { loadWith, randomBelow, randomTexts, rust } from './reference.js'
import { FILES, lazily, WORDS } from './shapes.js'

const PROSE = randomTexts(500, WORDS).join('')

for (const [name, file] of Object.entries(FILES)) {
  describe.skipIf(!file)(name, () => {
    const load = lazily(() => Tokenizer.load(file))

    test('maxTokens keeps what the Rust library keeps', async () => {
      const [tokenizer, reference, below] = [await load(), rust.Tokenizer.fromFile(file), randomBelow(1)]
      for (const [index, text] of [...randomTexts(effort(30, 60), WORDS), PROSE, PROSE].entries()) {
        const [keep, direction] = index % 2 ? ['start', 'right'] : ['end', 'left']
        const maxTokens = text === PROSE ? 1500 : 3 + below(40)
        reference.setTruncation(maxTokens, { direction })
        const ids = (await reference.encode(text)).getIds().join()
        expect(tokenizer.encode(text, { maxTokens, keep }).join()).toBe(ids)
        expect(tokenizer.encodeWithOffsets(Buffer.from(text), { maxTokens, keep }).ids.join()).toBe(ids)
      }
    })

    test('a truncated text is an end of the text, fits, and wastes little', async () => {
      const [tokenizer, below] = [await load(), randomBelow(2)]
      for (const [index, text] of [...randomTexts(effort(30, 200), WORDS), PROSE, PROSE].entries()) {
        const [keep, maxTokens] = [index % 2 ? 'start' : 'end', 2 + below(40)]
        const cut = tokenizer.truncate(text, maxTokens, { keep })
        expect(cut.isWellFormed() && (keep === 'start' ? text.startsWith(cut) : text.endsWith(cut))).toBe(true)
        expect(tokenizer.count(cut)).toBeLessThanOrEqual(maxTokens)
        if (tokenizer.count(text) <= maxTokens) expect(cut).toBe(text)
        else expect(tokenizer.count(cut), JSON.stringify(text)).toBeGreaterThan(maxTokens - 6)
        expect(tokenizer.truncate(Buffer.from(text), maxTokens, { keep }).toString()).toBe(cut)
      }
    })
  })
}

test.skipIf(!FILES.gpt2)('a long text is not encoded far past the budget', () => {
  const codec = loadWith({}, FILES.gpt2)
  const encode = vi.spyOn(codec, 'encode')
  for (const keep of ['start', 'end'])
    expect(truncatedIds(codec, PROSE.repeat(100), { room: 50, keep })).toHaveLength(50)
  expect(encode.mock.calls.reduce((sum, [text]) => sum + text.length, 0)).toBeLessThan(100_000)
})

test.skipIf(!FILES.gpt2)('the kept end of a run is in step with its start', async () => {
  const tokenizer = await Tokenizer.load(FILES.gpt2)
  for (const text of ['='.repeat(50_001), `a ${'12'.repeat(20_000)}3`, `a${' '.repeat(30_000)}b`]) {
    expect(tokenizer.encode(text, { maxTokens: 9, keep: 'end' })).toEqual(tokenizer.encode(text).slice(-9))
    expect(tokenizer.encode(text, { maxTokens: 9 })).toEqual(tokenizer.encode(text).slice(0, 9))
  }
})

test.skipIf(!FILES.bert)('a budget too small for the special tokens is refused', async () => {
  const tokenizer = await Tokenizer.load(FILES.bert)
  expect([...tokenizer.encode('owl', { maxTokens: 2, keep: 'end' })]).toEqual([101, 102])
  expect(() => tokenizer.encode('owl', { maxTokens: 1 })).toThrow('maxTokens is 1, but the tokenizer adds 2 special')
  expect(tokenizer.truncate('owl', 0, { addSpecialTokens: false })).toBe('')
})
