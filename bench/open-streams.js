// What a server costs while little happens: memory for each open stream, and CPU with no request at all.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Tokenizer } from '../dist/index.js'
import { familyFolder, hubModel, SMOLLM2 } from '../test/support/models.js'
import { report } from './support/report.js'
import { cli, cpuSecondsOf, echoServer, listening, residentBytesOf } from './support/servers.js'
import { connect, exchange, readStream, timedLoad } from './support/stream-client.js'
import { TRANSPORTS } from './support/transports.js'
import { checkEcho, completion, proseCutter, requestOf } from './support/workloads.js'

const [STREAMS, TOKENS, STEP_MS] = [10_000, 30, 1000]
/** Fewer than a listening socket's backlog, so that no connection waits for a retry. */
const CONNECTING_AT_ONCE = 250
const [SETTLE_SECONDS, IDLE_SECONDS] = [2, 10]

const model = await familyFolder('qwen3')
const tokenizer = await Tokenizer.load(model)
const cut = proseCutter(tokenizer)
const activeOn = async (server) => (await (await fetch(`${server.url}/status`)).json()).requests.active

/** One request first, so that whatever work wakes has to go back to sleep. */
async function idlePercent(server) {
  const { replies } = await timedLoad(server, [[requestOf(completion(cut(32), 2))]])
  assert.equal(readStream(replies[0]).usage.completion_tokens, 2)
  await sleep(SETTLE_SECONDS * 1000)
  const before = cpuSecondsOf(server.pid)
  await sleep(IDLE_SECONDS * 1000)
  return (100 * (cpuSecondsOf(server.pid) - before)) / IDLE_SECONDS
}

/** The most resident memory that the server has while all the streams are open. */
async function peakWhileStreaming(server) {
  const bodies = Array.from({ length: STREAMS }, () => completion(cut(32), TOKENS))
  const replies = []
  for (let first = 0; first < STREAMS; first += CONNECTING_AT_ONCE) {
    const opening = bodies.slice(first, first + CONNECTING_AT_ONCE).map(async (body, offset) => {
      const socket = await connect(server)
      replies[first + offset] = exchange(socket, requestOf(body)).finally(() => socket.destroy())
    })
    await Promise.all(opening)
  }
  const samples = []
  for (let step = 0; step < TOKENS; step++) {
    await sleep(STEP_MS)
    if ((await activeOn(server)) === STREAMS) samples.push(residentBytesOf(server.pid))
  }
  assert(samples.length >= TOKENS / 3, `All the streams were open for only ${samples.length} steps`)
  for (const [index, reads] of (await Promise.all(replies)).entries()) checkEcho(tokenizer, bodies[index], reads)
  return Math.max(...samples)
}

// Node has already raised its own limit as far as it may, and the server's is the same.
const openFiles = Number(/Max open files\s+(\d+)/.exec(fs.readFileSync('/proc/self/limits', 'utf8'))[1])
assert(openFiles > STREAMS + 100, `${STREAMS} streams need more than ${openFiles} open files. Raise \`ulimit -Hn\`.`)
await hubModel(SMOLLM2, { weights: true })

const [memory, idle] = [{}, {}]
for (const [transport, name] of Object.entries(TRANSPORTS)) {
  const room = ['--max-requests', STREAMS, '--max-num-seqs', STREAMS]
  const echo = await echoServer(model, '--transport', transport, '--echo-step-ms', STEP_MS, ...room)
  const onnxFlags = ['--transport', transport, '--port', 0, '--served-model-name', 'm', '--log-level', 'warn']
  const onnx = await listening([cli, 'serve', SMOLLM2, ...onnxFlags])
  const [echoPercent, onnxPercent] = await Promise.all([echo, onnx].map(idlePercent))
  idle[name] = { 'echo engine': echoPercent, 'onnx engine': onnxPercent }
  await onnx.stop()

  const before = residentBytesOf(echo.pid)
  const peak = await peakWhileStreaming(echo)
  memory[name] = { 'Each stream': (peak - before) / STREAMS / 1e3, 'Idle, MB': before / 1e6, 'Peak, MB': peak / 1e6 }
  await echo.stop()
}
report('open-streams', 'Resident KB', memory, ['Idle, MB', 'Peak, MB'])
report('idle-cpu', 'Percent of a core', idle)
