// Starts NVIDIA Dynamo's Rust front end, and one worker behind it, on loopback.
import { once } from 'node:events'
import fs from 'node:fs'
import net from 'node:net'
import os from 'node:os'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { pythonWith } from './python.js'
import { start } from './servers.js'

const VERSION = '1.6.1'
export const DYNAMO = `Dynamo ${VERSION}`
const LOOPBACK = '127.0.0.1'
const START_MS = 60_000
/** The settings that took the least CPU of those tried. One thread wakes less often, and puts more events in a write. */
const FRUGAL = {
  DYN_TOKENIZER: 'basetenkenizer',
  DYN_TOKENIZER_CACHE: '1',
  DYN_TOKENIZER_CACHE_EXTEND: '1',
  DYN_RUNTIME_NUM_WORKER_THREADS: '1',
  RAYON_NUM_THREADS: '1',
}

// Only what the front end imports. Dynamo's full list of dependencies has a simulator that is not on PyPI.
const PACKAGES = `ai-dynamo==${VERSION} ai-dynamo-runtime==${VERSION} annotated-types==0.8.0 msgspec==0.23.0
  packaging==26.4 pydantic==2.13.5 pydantic_core==2.46.5 PyYAML==6.0.5 typing-inspection==0.4.5
  typing_extensions==4.16.0 uvloop==0.24.0`
const python = path.join(pythonWith('--no-deps', ...PACKAGES.split(/\s+/)), 'python')
const workerScript = fileURLToPath(new URL('dynamo_worker.py', import.meta.url))

async function freePort() {
  const probe = net.createServer().listen(0, LOOPBACK)
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}

/** Dynamo wants a config.json beside the tokenizer. */
function modelFolder(scratch, tokenizerFolder, config) {
  const folder = path.join(scratch, 'model')
  fs.cpSync(tokenizerFolder, folder, { recursive: true })
  fs.writeFileSync(path.join(folder, 'config.json'), JSON.stringify(config))
  return folder
}

async function listsModel(url) {
  const reply = await fetch(`${url}/v1/models`).catch(() => undefined)
  return reply?.ok && (await reply.json()).data.length > 0
}

/** `pid` is the front end's alone, so the worker's CPU counts nowhere. */
export async function dynamoServer(tokenizerFolder, config, stepMs) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-dynamo-'))
  process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }))
  // Nothing is inherited, so no variable of the user's can turn on an exporter or name another host.
  const env = {
    HOME: scratch,
    HF_HUB_OFFLINE: '1',
    DYN_LOG: 'error',
    DYN_FILE_KV: path.join(scratch, 'discovery'),
    DYN_TCP_RPC_HOST: LOOPBACK,
    DYN_TCP_RESPONSE_STREAM_HOST: LOOPBACK,
    DYN_EVENT_PLANE_HOST: LOOPBACK,
    DYN_SYSTEM_HOST: LOOPBACK,
  }
  // It logs a line for each request at any level, and the only filters that hide that line slow it down.
  const logFile = path.join(scratch, 'log')
  const log = fs.openSync(logFile, 'a')
  const run = (args, more) => start(python, args, { env: { ...env, ...more }, stdio: ['ignore', log, log] })
  const port = await freePort()
  const flags = `--discovery-backend file --http-host ${LOOPBACK} --http-port ${port} --no-tokenizer-fallback`
  const frontEnd = run(['-m', 'dynamo.frontend', ...flags.split(' ')], FRUGAL)
  const worker = run([workerScript, modelFolder(scratch, tokenizerFolder, config), stepMs])

  const url = `http://${LOOPBACK}:${port}`
  for (const deadline = Date.now() + START_MS; !(await listsModel(url)); await sleep(100)) {
    const exited = frontEnd.exitCode !== null || worker.exitCode !== null
    if (exited || Date.now() > deadline) throw new Error(`Dynamo did not start:\n${fs.readFileSync(logFile)}`)
  }
  return { url, pid: frontEnd.pid, stop: () => Promise.all([frontEnd.stop(), worker.stop()]) }
}
