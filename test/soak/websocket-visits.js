// What WebSocket clients do to a server. Each visit throws if the server's answer is wrong.
import assert from 'node:assert/strict'
import { on, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { pack, unpack } from 'msgpackr'
import WebSocket from 'ws'
import { checkGeneration, ENDLESS, randomGeneration } from './generation.js'

const endless = { path: '/v1/completions', body: ENDLESS }

/** Opens a connection and sends the requests, whose ids are their indexes. */
async function open(server, dice, requests) {
  const socket = new WebSocket(`${server.url.replace('http', 'ws')}/ws`)
  await once(socket, 'open')
  const encode = dice.chance(0.5) ? pack : JSON.stringify
  const send = (type, index, fields) => socket.send(encode({ type, id: String(index), ...fields }))
  for (const [index, request] of requests.entries()) send('request', index, request)
  return { socket, send }
}

/** Several requests share a connection, and the endless ones are cancelled. */
export async function multiplex(server, dice) {
  const requests = Array.from({ length: dice.between(1, 8) }, () =>
    dice.chance(0.3) ? endless : randomGeneration(dice),
  )
  const { socket, send } = await open(server, dice, requests)
  const live = new Map(requests.map((_, index) => [String(index), []]))
  for (const [index, request] of requests.entries()) {
    if (request === endless) setTimeout(send, dice.pick([0, 5, 300]), 'cancel', index)
  }
  for await (const [bytes, isBinary] of on(socket, 'message', { close: ['close'] })) {
    const { type, id, data, status } = isBinary ? unpack(bytes) : JSON.parse(bytes)
    assert(live.has(id), `A message of type ${type} came for ${id}, which is not live`)
    if (data) live.get(id).push(data)
    if (type === 'chunk') continue
    assert.deepEqual([type, status], requests[id] === endless ? ['error', 499] : ['done', undefined])
    if (type === 'done') checkGeneration(requests[id].body, live.get(id))
    live.delete(id)
    if (live.size === 0) return socket.close()
  }
  assert.fail(`The connection closed with ${live.size} requests live`)
}

/** Leaves with requests live, politely or not. */
export async function hangUp(server, dice) {
  const { socket } = await open(server, dice, Array(dice.between(1, 4)).fill(endless))
  await sleep(dice.pick([0, 5, 300]))
  if (dice.chance(0.5)) socket.terminate()
  else socket.close()
  await once(socket, 'close')
}
