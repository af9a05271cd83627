// Streamed tokens that a load generator reads for each CPU second, against one echo server.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { hubModel, SMOLLM2 } from '../test/support/models.js'
import { pythonWith } from './support/python.js'
import { report } from './support/report.js'
import { cli, cpuSecondsOf, descendantsOf, echoServer, start } from './support/servers.js'

const [STREAMS, REQUESTS, INPUT_TOKENS, OUTPUT_TOKENS, STEP_MS] = [64, 256, 32, 512, 10]

const aiperf = `${pythonWith('aiperf==0.13.0')}/aiperf`
const model = path.dirname((await hubModel(SMOLLM2)).tokenizer)
const server = await echoServer(model, '--echo-step-ms', STEP_MS)
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-bench-'))
const readJson = (name) => JSON.parse(fs.readFileSync(path.join(folder, name), 'utf8'))
const isServing = async () => (await (await fetch(`${server.url}/status`)).json()).requests.active > 0

/** Each process's CPU seconds from the first request to the last reply, so that no tool pays for its start or its report. */
async function cpuWhileServing(command, args) {
  const tool = start(command, args, {
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { ...process.env, HF_HUB_OFFLINE: '1' },
  })
  const exited = once(tool, 'exit')
  const sample = () => new Map([tool.pid, ...descendantsOf(tool.pid)].map((pid) => [pid, cpuSecondsOf(pid)]))
  let [first, last] = []
  for (; tool.exitCode === null; await sleep(50)) {
    if (!(await isServing())) continue
    try {
      last = sample()
      first ??= last
    } catch (error) {
      // A process ended while it was being read, and the sample before stands.
      if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error
    }
  }
  assert.deepEqual(await exited, [0, null])
  return [...last].map(([pid, seconds]) => seconds - (first.get(pid) ?? 0))
}

const tokens = REQUESTS * OUTPUT_TOKENS
const rates = (seconds) => ({
  'its busiest process': tokens / Math.max(...seconds),
  'all its processes': tokens / seconds.reduce((a, b) => a + b),
})
const flagsOf = (flags) =>
  Object.entries(flags).flatMap(([name, value]) => (value === true ? [`--${name}`] : [`--${name}`, value]))
const common = { url: server.url, model: 'm', concurrency: STREAMS }

const ourFlags = {
  requests: REQUESTS,
  workers: 1,
  'input-tokens': INPUT_TOKENS,
  'max-tokens': OUTPUT_TOKENS,
  'ignore-eos': true,
  'output-dir': folder,
}
const ours = await cpuWhileServing(process.execPath, [
  cli,
  'bench',
  ...flagsOf({ ...common, endpoint: 'completions', ...ourFlags }),
])
assert.equal(readJson('summary.json').output_tokens, tokens)

const theirFlags = {
  'endpoint-type': 'completions',
  streaming: true,
  tokenizer: SMOLLM2,
  'request-count': REQUESTS,
  'workers-max': 1,
  isl: INPUT_TOKENS,
  osl: OUTPUT_TOKENS,
  'extra-inputs': 'ignore_eos:true',
  'artifact-dir': folder,
  // Its cheapest settings: no tokenizing of replies, no display, no scraping.
  'use-server-token-count': true,
  ui: 'none',
  'no-gpu-telemetry': true,
  'no-server-metrics': true,
}
const theirs = await cpuWhileServing(aiperf, ['profile', ...flagsOf({ ...common, ...theirFlags })])
assert.equal(readJson('profile_export_aiperf.json').total_osl.avg, tokens)

await server.stop()
fs.rmSync(folder, { recursive: true })
report('load-generators', 'Tokens a CPU second', { 'tokenduct bench': rates(ours), 'aiperf 0.13.0': rates(theirs) })
