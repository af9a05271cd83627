// Starts real servers on the echo engine, and talks to them as clients do.
import net from 'node:net'
import { afterAll, expect, onTestFinished } from 'vitest'
import { serve } from '../../dist/index.js'
import { loadUws } from '../../dist/transport/uws-module.js'
import { effort } from './effort.js'

/** The build of uWebSockets.js that tests use has no binary for Node 22 and later. */
export const TRANSPORTS = loadUws().uws ? ['uws', 'node'] : ['node']

/** A request that runs until something stops it. */
export const ENDLESS = { prompt: ' one two three', max_tokens: 900_000, ignore_eos: true, stream: true }

export function parseEvents(text) {
  const data = text.split('\n\n').flatMap((block) => (block.startsWith('data: ') ? [block.slice(6)] : []))
  expect(data.pop()).toBe('[DONE]')
  return data.map((event) => JSON.parse(event))
}

export const textOf = (events, index = 0) =>
  events
    .flatMap((event) => event.choices ?? [])
    .filter((choice) => choice.index === index)
    .map((choice) => choice.text ?? choice.delta.content ?? '')
    .join('')

export class Client {
  constructor(url) {
    this.url = url
    this.port = Number(new URL(url).port)
  }

  async send(method, path, body, headers) {
    const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array
    const response = await fetch(this.url + path, { method, headers, body: raw ? body : JSON.stringify(body) })
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await response.arrayBuffer())
    const isJson = text !== '' && response.headers.get('content-type') === 'application/json'
    return { status: response.status, headers: response.headers, text, json: isJson ? JSON.parse(text) : undefined }
  }

  get = (path, headers) => this.send('GET', path, undefined, headers)
  post = (path, body, headers) => this.send('POST', path, body, headers)

  async ok(path, body) {
    const reply = await this.post(path, body)
    expect(reply.status, reply.text.slice(0, 300)).toBe(200)
    return reply.json ?? parseEvents(reply.text)
  }

  events = (path, body) => this.ok(path, { ...body, stream: true })

  /** A bare socket that reads nothing until the caller does. It closes with the test. */
  connect() {
    const socket = net.connect(this.port, '127.0.0.1').on('error', () => socket.destroy())
    onTestFinished(() => socket.destroy())
    return socket
  }

  head = (path, length, headers = '') =>
    `POST ${path} HTTP/1.1\r\nHost: 127.0.0.1:${this.port}\r\n${headers}Content-Length: ${length}\r\n\r\n`

  open(path, body, headers) {
    const json = JSON.stringify(body)
    const socket = this.connect()
    socket.write(this.head(path, Buffer.byteLength(json), headers) + json)
    return socket
  }

  untilActive(count) {
    const active = async () => (await this.get('/status')).json.requests.active
    return expect.poll(active, { timeout: 30_000, interval: 10 }).toBe(count)
  }
}

async function start(model, options) {
  const defaults = { engine: 'echo', port: 0, servedModelName: 'm', maxModelLen: 1_000_000, logLevel: 'silent' }
  // The onnx engine's threads spin while they wait for each other, which is ruinous beside other tests.
  const threads = { threads: 1, tokenizerWorkers: effort(1, 2) }
  const server = await serve({ model, ...defaults, ...threads, shutdownTimeout: 0, ...options })
  return Object.assign(new Client(server.url), { close: server.close })
}

/** A server for the running test. */
export async function serveForTest(model, options) {
  const server = await start(model, options)
  onTestFinished(server.close)
  return server
}

/** A server for a suite, which starts when it is first asked for. */
export function serveForSuite(model, options) {
  let started
  afterAll(async () => (await started)?.close())
  return () => {
    started ??= start(model, options)
    return started
  }
}
