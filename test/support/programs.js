// For the real servers that tests start.
import { once } from 'node:events'
import fs from 'node:fs'
import net from 'node:net'

/** Says why when it is missing. In CI that is a failure. */
export function isInstalled(program) {
  if (fs.existsSync(program)) return true
  if (!['', '0', 'false'].includes(process.env.CI ?? '')) throw new Error(`${program} is missing`)
  process.stderr.write(`Skipped, because ${program} is missing. .ci/run installs it.\n`)
  return false
}

export async function freePort() {
  const probe = net.createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}
