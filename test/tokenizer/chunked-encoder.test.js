import { describe, expect, test } from 'vitest'
import { ChunkedEncoder } from '../../dist/tokenizer/chunked-encoder.js'
import { joinIds } from '../../dist/tokenizer/frame.js'
import { effort, some } from '../support/effort.js'
import { ATOMS, loadWith, randomBelow, randomTexts } from './reference.js'
import { ALL_FILES, lazily, WORDS } from './shapes.js'

const MIXED = randomTexts(250, [...ATOMS, ...WORDS, '<|endoftext|>', '</s>', '[SEP]']).join('')
const RUNS = ['q', '=', '1', '123456789', ' ', '\n ', '\u0301\u0323', '٣', 'A', '漢', '\0', '</s>', '<|endoftext|>']

/** Feeds pieces of random sizes to an encoder with the smallest chunks. */
function inChunks(codec, bytes, seed) {
  const [encoder, below, parts] = [new ChunkedEncoder(codec, 0), randomBelow(seed), []]
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = at + 1 + below(3000)
    parts.push(encoder.push(bytes.subarray(at, end)))
  }
  const last = encoder.end()
  return { ids: joinIds([...parts, last]), heldToTheEnd: last.length }
}

const isSame = (a, b) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer))

for (const [name, environment] of [
  ...some(6, Object.keys(ALL_FILES)).map((name) => [name, {}]),
  ['gpt2', { TOKENDUCT_NATIVE: '0' }],
]) {
  describe.skipIf(!ALL_FILES[name])(`${name} ${JSON.stringify(environment)}`, () => {
    const load = lazily(() => loadWith(environment, ALL_FILES[name]))

    test('chunks give the ids of the whole, and give them early', () => {
      const bytes = Buffer.from(MIXED).map((byte, at) => (at % 997 === 0 ? 0x80 : byte))
      const whole = load().encode(bytes, false)
      const { ids, heldToTheEnd } = inChunks(load(), bytes, 1)
      expect(isSame(ids, whole)).toBe(true)
      expect(heldToTheEnd).toBeLessThan(whole.length / 2)
    })

    test.for(RUNS)('so does a run of %j that spans chunks', (run) => {
      const runBytes = load().backend === 'native' ? 27_001 : effort(9001, 27_001)
      const long = run.repeat(Math.ceil(runBytes / Buffer.byteLength(run)))
      const bytes = Buffer.from(`${'one two '.repeat(900)}\n語${long}1234\n${'e three'.repeat(100)}`)
      expect(isSame(inChunks(load(), bytes, 2).ids, load().encode(bytes, false))).toBe(true)
    })
  })
}

test.skipIf(!ALL_FILES.qwen3).for(['q', '=', '1', '\0', '漢', 'A'])('an endless run of %j is not held', (run) => {
  const codec = qwen3()
  const { ids, heldToTheEnd } = inChunks(codec, Buffer.from(run.repeat(200_000)), 3)
  expect(heldToTheEnd).toBeLessThan(ids.length / 5)
})

const qwen3 = lazily(() => loadWith({}, ALL_FILES.qwen3))
