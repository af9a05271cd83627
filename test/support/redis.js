// A real Redis on loopback. .ci/run installs it. TOKENDUCT_TEST_REDIS_SERVER names another program, such as Valkey's.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import os from 'node:os'
import path from 'node:path'
import { createClient } from '@redis/client'
import { freePort, isInstalled } from './programs.js'

const { TOKENDUCT_TEST_REDIS_SERVER, XDG_CACHE_HOME } = process.env
const cache = XDG_CACHE_HOME || path.join(os.homedir(), '.cache')
const program = TOKENDUCT_TEST_REDIS_SERVER || path.join(cache, 'tokenduct-test', 'services', 'bin', 'redis-server')

export const hasRedis = () => isInstalled(program)

/** `flagsFor` gives more flags from the port. After `stop`, `start` gives an empty server on the same port. */
export async function startRedis(flagsFor = () => []) {
  const port = await freePort()
  const url = `redis://127.0.0.1:${port}`
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--dir', os.tmpdir(), ...flagsFor(port)]
  let child
  let closed

  function start() {
    child = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] })
    closed = once(child, 'close')
    let log = ''
    return new Promise((resolve, reject) => {
      child.stdout.on('data', (chunk) => {
        log = (log + chunk).slice(-2000)
        if (log.includes('Ready to accept connections')) resolve()
      })
      closed.then(() => reject(new Error(`Redis ended:\n${log}`)), reject)
    })
  }

  async function stop() {
    child.kill('SIGKILL')
    await closed
  }

  async function command(...words) {
    const client = await createClient({ url, RESP: 2, socket: { reconnectStrategy: false } }).connect()
    return client.sendCommand(words).finally(() => client.destroy())
  }

  await start()
  const [freeze, thaw] = ['SIGSTOP', 'SIGCONT'].map((signal) => () => child.kill(signal))
  return { url, port, start, stop, close: stop, freeze, thaw, command }
}
