// How much sooner the first token comes when the engine has read the start of the prompt before.
import assert from 'node:assert/strict'
import { Tokenizer } from '../dist/index.js'
import { hubModel, SMOLLM2 } from '../test/support/models.js'
import { completeGreedily, onnxServer } from './support/onnx-server.js'
import { median, report } from './support/report.js'
import { proseCutter } from './support/workloads.js'

const ROUNDS = 5
const [PREFIX_TOKENS, ENDING_TOKENS] = [800, 20]
/** The cache holds whole blocks, and the prefix's last token may merge with what follows it. */
const BLOCK_TOKENS = 16

await hubModel(SMOLLM2, { weights: true })
const tokenizer = await Tokenizer.load(SMOLLM2)
const cut = proseCutter(tokenizer)

async function firstToken(server, prompt) {
  const { seconds, replies } = await completeGreedily(server, tokenizer, [prompt], 1)
  return { ms: seconds * 1000, ...replies[0] }
}

async function pairOfRequests(server) {
  const prefix = cut(PREFIX_TOKENS)
  const prompts = [prefix + cut(ENDING_TOKENS), prefix + cut(ENDING_TOKENS)]
  const first = await firstToken(server, prompts[0])
  const second = await firstToken(server, prompts[1])
  assert.equal(first.cachedTokens, 0)
  const { cachedTokens } = second
  assert(Math.abs(cachedTokens - PREFIX_TOKENS) <= BLOCK_TOKENS, `${cachedTokens} tokens came from the cache`)
  return { first, second, prompt: prompts[1] }
}

const server = await onnxServer(SMOLLM2, 'int8')
await pairOfRequests(server)
const pairs = []
for (let round = 0; round < ROUNDS; round++) pairs.push(await pairOfRequests(server))
await server.stop()

// A server that has seen nothing must give the same tokens, but for a close call that rounding decides.
const fresh = await onnxServer(SMOLLM2, 'int8')
let agreed = 0
for (const { second, prompt } of pairs) {
  const { texts } = await firstToken(fresh, prompt)
  if (texts.join('') === second.texts.join('')) agreed++
}
await fresh.stop()
assert(agreed >= ROUNDS - 1, `Only ${agreed} of ${ROUNDS} tokens are the same without the cache`)

const row = {
  'First request': median(pairs.map(({ first }) => first.ms)),
  'Second request': median(pairs.map(({ second }) => second.ms)),
  Ratio: median(pairs.map(({ first, second }) => first.ms / second.ms)),
}
report('prefix-cache', 'Milliseconds to the first token', { [`A prefix of ${PREFIX_TOKENS} tokens`]: row }, ['Ratio'])
