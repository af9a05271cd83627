// An OpenAI-compatible server with known delays and failures, and the bench command run against it.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import os from 'node:os'
import path from 'node:path'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

export const event = (data) => `data: ${JSON.stringify(data)}\n\n`
export const token = (content = 'x') => event({ choices: [{ delta: { content }, finish_reason: null }] })

/** Streams `tokens` tokens: the role at once, the first token after `firstMs`, and the rest `gapMs` apart. */
export async function streamReply(response, { tokens = 3, firstMs = 0, gapMs = 0 } = {}) {
  response.write(event({ choices: [{ delta: { role: 'assistant', content: '' } }] }))
  for (let sent = 0; sent < tokens; sent++) {
    await sleep(sent === 0 ? firstMs : gapMs)
    response.write(token())
  }
  const usage = { prompt_tokens: 7, completion_tokens: tokens }
  response.end(
    `${event({ choices: [{ delta: {}, finish_reason: 'stop' }] })}${event({ choices: [], usage })}data: [DONE]\n\n`,
  )
}

/** `reply(response, index)` answers each POST. */
export async function mockServer(reply = (response) => streamReply(response)) {
  const seen = { requests: [], mostOpen: 0 }
  let open = 0
  const server = http.createServer(async (request, response) => {
    if (request.method === 'GET') return response.end('{"data":[{"id":"listed"}]}')
    const index = seen.requests.push({ path: request.url, headers: request.headers, body: await json(request) }) - 1
    seen.mostOpen = Math.max(seen.mostOpen, ++open)
    await reply(response.setHeader('content-type', 'text/event-stream'), index)
    open--
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return Object.assign(seen, { url: `http://127.0.0.1:${server.address().port}` })
}

export function scratchFolder() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-bench-'))
  onTestFinished(() => fs.rmSync(folder, { recursive: true }))
  return folder
}

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url))

/** The promise also has the `child`, which leads a process group of its own. */
export function bench(url, ...flags) {
  const folder = scratchFolder()
  const child = spawn(process.execPath, [main, 'bench', '--url', url, '--output-dir', folder, ...flags.map(String)], {
    detached: true,
  })
  onTestFinished(() => child.kill('SIGKILL'))
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data))
  const read = (name) => fs.readFileSync(path.join(folder, name), 'utf8')
  const result = once(child, 'close').then(([status]) => {
    const files = fs.readdirSync(folder)
    if (!files.includes('summary.json')) return { status, output }
    const log = read('requests.jsonl')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
    return { status, output, files, read, log, summary: JSON.parse(read('summary.json')) }
  })
  return Object.assign(result, { child })
}
