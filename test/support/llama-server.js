// A real llama-server with SmolLM2. .ci/run installs it.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import os from 'node:os'
import path from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { writeGguf } from './gguf.js'
import { cachedFolder } from './models.js'
import { freePort, isInstalled } from './programs.js'

const { TOKENDUCT_TEST_LLAMACPP_PREFIX, XDG_CACHE_HOME } = process.env
const cache = XDG_CACHE_HOME || path.join(os.homedir(), '.cache')
const prefix = TOKENDUCT_TEST_LLAMACPP_PREFIX || path.join(cache, 'tokenduct-test', 'llama.cpp')
const program = path.join(prefix, 'bin', 'llama-server')

export const hasLlamaServer = () => isInstalled(program)

/** `modelFolder` has SmolLM2's files. Resolves when the server can take work. */
export async function startLlamaServer(modelFolder, flags = []) {
  const folder = await cachedFolder(`smollm2-q8-gguf-1-${path.basename(modelFolder)}`, (scratch) => {
    writeGguf(modelFolder, path.join(scratch, 'SmolLM2.gguf'))
    return scratch
  })
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  // Its threads spin while they wait for each other, which is ruinous beside other tests.
  const fixed = ['--host', '127.0.0.1', '--port', String(port), '--threads', '1', '--metrics']
  const args = ['--model', path.join(folder, 'SmolLM2.gguf'), ...fixed, ...flags]
  const child = spawn(program, args, { stdio: ['ignore', 'ignore', 'pipe'] })
  const closed = once(child, 'close')
  let log = ''
  child.stderr.on('data', (chunk) => {
    log = (log + chunk).slice(-2000)
  })
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`llama-server ended:\n${log}`)
    await delay(50)
  }
  const close = async () => {
    child.kill('SIGKILL')
    await closed
  }
  return { url, close }
}
