// How much of multi-turn chats' prompts four replicas find in their prefix caches, by each way of routing.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { onnxServer } from './support/onnx-server.js'
import { report } from './support/report.js'
import { cli, listening } from './support/servers.js'

const [REPLICAS, CHATS, AT_ONCE, TURNS] = [4, 48, 12, 6]
const [SYSTEM_TOKENS, QUESTION_TOKENS, ANSWER_TOKENS] = [128, 64, 32]
const LETTERS = Array.from({ length: 101 }, (_, id) => String.fromCodePoint(0x4e00 + id))

/** A tiny random model with a token for each letter. What it says is no matter, and its cache is real. */
function tinyModel() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'affinity-'))
  process.on('exit', () => fs.rmSync(folder, { recursive: true }))
  fs.cpSync(new URL('../test/fixtures/onnx/tiny/qwen2', import.meta.url), folder, { recursive: true })
  const write = (name, json) => fs.writeFileSync(path.join(folder, name), JSON.stringify(json))
  const config = JSON.parse(fs.readFileSync(path.join(folder, 'config.json'), 'utf8'))
  write('config.json', { ...config, max_position_embeddings: 2048 })
  const vocab = Object.fromEntries(LETTERS.map((letter, id) => [letter, id]))
  const absent = { normalizer: null, pre_tokenizer: null, post_processor: null, added_tokens: [] }
  write('tokenizer.json', { ...absent, decoder: { type: 'Fuse' }, model: { type: 'BPE', vocab, merges: [] } })
  const turn = `{{ '${LETTERS[1]}' }}`
  write('tokenizer_config.json', { chat_template: `{% for m in messages %}${turn}{{ m.content }}{% endfor %}${turn}` })
  return folder
}

function randomOf(seed) {
  let state = seed
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * below)
  }
}

async function measure(model, routing) {
  const flags = [
    '--log-level',
    'error',
    '--threads',
    1,
    '--tokenizer-workers',
    1,
    '--cache-dir',
    path.join(model, 'cache'),
  ]
  const replicas = await Promise.all(Array.from({ length: REPLICAS }, () => onnxServer(model, 'none', ...flags)))
  const remote = [
    '--engine',
    'vllm',
    '--engine-url',
    replicas.map(({ url }) => url).join(),
    '--engine-routing',
    routing,
  ]
  const quiet = ['--port', 0, '--served-model-name', 'm', '--log-level', 'error']
  const front = await listening([cli, 'serve', model, ...remote, ...quiet])

  const random = randomOf(1)
  const textOf = (tokens) => Array.from({ length: tokens }, () => LETTERS[2 + random(LETTERS.length - 2)]).join('')
  const system = { role: 'system', content: textOf(SYSTEM_TOKENS) }
  const chats = Array.from({ length: CHATS }, () => ({
    messages: [system],
    questions: Array.from({ length: TURNS }, () => textOf(QUESTION_TOKENS)),
  }))
  const total = { prompt: 0, cached: 0 }
  // Chats take their turns in a random order, or round-robin could bring each back to its replica by chance.
  async function converse() {
    while (chats.length > 0) {
      const [chat] = chats.splice(random(chats.length), 1)
      chat.messages.push({ role: 'user', content: chat.questions.pop() })
      const body = { model: 'm', messages: chat.messages, max_tokens: ANSWER_TOKENS, ignore_eos: true, temperature: 0 }
      const response = await fetch(`${front.url}/v1/chat/completions`, { method: 'POST', body: JSON.stringify(body) })
      const { choices, usage, error } = await response.json()
      assert.equal(usage?.completion_tokens, ANSWER_TOKENS, error?.message)
      total.prompt += usage.prompt_tokens
      total.cached += usage.prompt_tokens_details?.cached_tokens ?? 0
      chat.messages.push({ role: 'assistant', content: choices[0].message.content })
      if (chat.questions.length > 0) chats.push(chat)
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, converse))
  await Promise.all([front, ...replicas].map((server) => server.stop()))
  return { 'Hit rate': (100 * total.cached) / total.prompt, 'Tokens computed': total.prompt - total.cached }
}

const model = tinyModel()
const rows = { Affinity: await measure(model, 'affinity'), 'Round-robin': await measure(model, 'round-robin') }
report('affinity', 'Percent of prompt tokens found in a cache', rows, ['Tokens computed'])
assert(rows.Affinity['Hit rate'] > rows['Round-robin']['Hit rate'], 'Affinity is no better than round-robin')
