// What scraping every 50 ms costs the server.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { report } from './support/report.js'
import { cli, cpuSecondsOf, start } from './support/servers.js'

const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct'
const SCRAPES = 200
const INTERVAL_MS = 50
const PROMPT = { prompt: ' one two three', max_tokens: 3 }
const CHAT = { messages: [{ role: 'user', content: 'Hello' }], max_tokens: 3 }
const BODIES = { '/v1/completions': PROMPT, '/v1/chat/completions': CHAT, '/v1/messages': CHAT, '/tokenize': PROMPT }

const server = start(process.execPath, [cli, 'serve', MODEL, '--engine', 'echo', '--port', 0], {
  stdio: ['ignore', 'pipe', 'ignore'],
})
const [, url] = /listening on (\S+)/.exec((await once(server.stdout, 'data'))[0])
const get = async (path) => (await fetch(url + path)).text()

for (const [path, body] of Object.entries(BODIES)) {
  const reply = await fetch(url + path, { method: 'POST', body: JSON.stringify(body) })
  assert.equal(reply.status, 200, await reply.text())
}

async function poll(path, expected) {
  for (let round = 0; round < 1000; round++) assert.match(await get(path), expected)
  const before = cpuSecondsOf(server.pid)
  const began = performance.now()
  for (let round = 1; round <= SCRAPES; round++) {
    assert.match(await get(path), expected)
    await sleep(began + round * INTERVAL_MS - performance.now())
  }
  const ms = (1000 * (cpuSecondsOf(server.pid) - before)) / SCRAPES
  return { 'ms a request': ms, '% of a core': (100 * ms) / INTERVAL_MS }
}

const rows = { '/metrics': await poll('/metrics', /vllm:num_requests_running/), '/live': await poll('/live', /ok/) }
await server.stop()
report('scrape', "The server's CPU", rows, ['% of a core'])
