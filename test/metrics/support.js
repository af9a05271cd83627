import { once } from 'node:events'
import net from 'node:net'
import { expect } from 'vitest'

/** The value of each series, by its name and labels as they are written. */
export async function scrape(client, headers) {
  const { status, text } = await client.get('/metrics', headers)
  expect(status).toBe(200)
  const lines = text.split('\n').filter((line) => line !== '' && !line.startsWith('#'))
  return Object.fromEntries(lines.map((line) => /^(.*) (\S+)$/.exec(line)).map(([, name, value]) => [name, +value]))
}

export const untilScraped = (client, series, headers) =>
  expect.poll(() => scrape(client, headers), { interval: 10 }).toMatchObject(series)

export async function freePort() {
  const probe = net.createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}

export const bearer = (key) => ({ authorization: `Bearer ${key}` })
