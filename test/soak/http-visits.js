// What HTTP clients do to a server. Each visit throws if the server's answer is wrong.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import http from 'node:http'
import { json, text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, httpRequest } from '../../bench/support/stream-client.js'
import { checkGeneration, ENDLESS, randomGeneration, tokenizer } from './generation.js'

export const STALL_SECONDS = 5
/** So many choices fill the kernel's buffers within seconds. */
const FLOOD = { ...ENDLESS, n: 128 }
/** It lets go of an idle connection before either transport does, so no request meets one that is closing. */
const agent = new http.Agent({ keepAlive: true, timeout: 2000 })

async function post(server, path, body) {
  const request = http.request(server.url + path, { method: 'POST', agent })
  const [response] = await once(request.end(typeof body === 'string' ? body : JSON.stringify(body)), 'response')
  return response
}

async function checkReply(body, response) {
  assert.equal(response.statusCode, 200)
  if (!body.stream) return checkGeneration(body, [await json(response)])
  const blocks = (await text(response)).split('\n\n')
  const data = blocks.flatMap((block) => (block.startsWith('data: ') ? [block.slice('data: '.length)] : []))
  assert.equal(data.pop(), '[DONE]')
  checkGeneration(body, JSON.parse(`[${data}]`))
}

export async function generate(server, dice, words) {
  const { path, body } = randomGeneration(dice, words)
  await checkReply(body, await post(server, path, body))
}

/** Up to about 1 MB. */
export const sendLargeBody = (server, dice) => generate(server, dice, dice.between(10_000, 150_000))

export async function tokenize(server, dice) {
  const prompt = dice.text(dice.between(1, 2000))
  const { tokens } = await json(await post(server, '/tokenize', { prompt }))
  assert.deepEqual(tokens, [...tokenizer.encode(prompt)])
  assert.deepEqual(await json(await post(server, '/detokenize', { tokens })), { prompt })
}

const BAD_REQUESTS = [
  [400, '/v1/completions', '{"prompt": "cut sho'],
  [400, '/v1/completions', `{"prompt": ${'['.repeat(500)}${']'.repeat(500)}}`],
  [400, '/v1/completions', { prompt: 'a', n: 100_000 }],
  [400, '/v1/completions', { prompt: 'a', max_tokens: 2_000_000 }],
  [400, '/v1/chat/completions', { messages: 'hello' }],
  [404, '/v1/completions', { prompt: 'a', model: 'another' }],
  [404, '/v1/nothing', {}],
]

export async function sendBadRequest(server, dice) {
  const [status, path, body] = dice.pick(BAD_REQUESTS)
  const response = await post(server, path, body)
  const { error } = await json(response)
  assert.deepEqual([response.statusCode, typeof error.message], [status, 'string'])
}

const bytesOf = (body) => httpRequest('/v1/completions', body)
const write = (socket, bytes) => new Promise((resolve) => socket.write(bytes, resolve))

/** Each brings a connection to a phase of its request. */
const PHASES = {
  headers: (socket, dice) => write(socket, bytesOf(ENDLESS).subarray(0, dice.between(1, 60))),
  upload: (socket, dice) => write(socket, bytesOf({ prompt: dice.text(5000) }).subarray(0, -dice.between(1, 5000))),
  tokenizing: (socket, dice) => write(socket, bytesOf({ ...ENDLESS, max_tokens: 500_000, prompt: dice.text(20_000) })),
  firstToken: (socket) => write(socket, bytesOf(ENDLESS)).then(() => once(socket, 'data')),
  streaming: (socket, dice) => write(socket.resume(), bytesOf(ENDLESS)).then(() => sleep(dice.between(1, 500))),
  wholeReply: (socket, dice) =>
    write(socket, bytesOf({ ...ENDLESS, stream: false })).then(() => sleep(dice.between(1, 500))),
}

export async function leave(server, dice) {
  const socket = (await connect(server)).on('error', () => socket.destroy())
  await dice.pick(Object.values(PHASES))(socket, dice)
  if (dice.chance(0.5)) socket.resetAndDestroy()
  else socket.destroy()
}

/** Stops reading for less than the server allows, and must then get every token. */
export async function pauseReading(server) {
  const body = { ...FLOOD, max_tokens: 250 }
  const response = await post(server, '/v1/completions', body)
  await sleep((STALL_SECONDS - 1) * 1000)
  await checkReply(body, response)
}

/** Stops reading for good. A socket that is not read cannot see its end, so it looks once the server must have acted. */
export async function stallReading(server) {
  const response = await post(server, '/v1/completions', FLOOD)
  const closed = new Promise((resolve) => response.on('error', resolve).on('close', resolve))
  await sleep(4 * STALL_SECONDS * 1000)
  response.resume()
  await closed
  assert(!response.complete)
}

export async function stallUpload(server) {
  const socket = await connect(server)
  socket.write(bytesOf(ENDLESS).subarray(0, -1))
  const [reply] = await once(socket, 'data')
  socket.destroy()
  assert.match(String(reply), /^HTTP\/1.1 408/)
}
