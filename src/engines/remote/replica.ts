import type { Socket } from 'node:net'
import { buildConnector, type Dispatcher, Pool } from 'undici'
import type { Ask, ReplicaModel } from './protocol.js'
import { UpstreamError } from './upstream-error.js'

const CONNECT_MS = 5000
const ASK_MS = 10_000
const MOST_ANSWER_BYTES = 32 * 2 ** 20
/** Under the five seconds after which vLLM, SGLang and llama.cpp close an idle connection. */
const KEEP_ALIVE_MS = 4000

class Timeout extends Error {}

export const isTimeout = (error: unknown): boolean => error instanceof Timeout

/** One engine process, and the pools of connections to it. */
export class Replica {
  /** Undefined while it is down. */
  model: ReplicaModel | undefined
  /** Those in flight. */
  readonly calls = new Set<{ fail(error: unknown): void }>()
  readonly #callPool: Pool
  /** Checks and scrapes have their own, so that their answers are not taken for output. */
  readonly #askPool: Pool
  readonly #sockets = new Set<Socket>()
  #bytesOfClosedSockets = 0
  readonly #prefix: string
  readonly #headers: Record<string, string>

  /** `host` stands for the URL's address in the Host header, from which undici also takes the name for TLS. */
  constructor(
    readonly url: string,
    apiKey: string | undefined,
    readonly host?: string,
  ) {
    const { origin, pathname } = new URL(url)
    this.#prefix = pathname.replace(/\/+$/, '')
    this.#headers = {
      'content-type': 'application/json',
      ...(host && { host }),
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    }
    // A request may wait in an engine's queue for any time. Health checks find an engine that hangs.
    const timeouts = {
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
    }
    const connect = buildConnector({ timeout: CONNECT_MS })
    this.#askPool = new Pool(origin, { ...timeouts, connect, maxResponseSize: MOST_ANSWER_BYTES })
    this.#callPool = new Pool(origin, {
      ...timeouts,
      connect: (options, done) =>
        connect(options, (...result) => {
          if (result[1]) this.#watch(result[1])
          done(...result)
        }),
    })
  }

  /** All that calls have received. The sockets count it anyway, so it costs a token nothing. */
  get receivedBytes(): number {
    let bytes = this.#bytesOfClosedSockets
    for (const socket of this.#sockets) bytes += socket.bytesRead
    return bytes
  }

  post(path: string, body: string, handler: Dispatcher.DispatchHandler): void {
    this.#callPool.dispatch({ method: 'POST', path: this.#prefix + path, headers: this.#headers, body }, handler)
  }

  async text(path: string, body?: object, timeoutMs = ASK_MS): Promise<string> {
    const deadline = new AbortController()
    const timer = setTimeout(
      () => deadline.abort(new Timeout(`${path} gave no answer in ${timeoutMs / 1000} s`)),
      timeoutMs,
    )
    try {
      const response = await this.#askPool.request({
        method: body === undefined ? 'GET' : 'POST',
        path: this.#prefix + path,
        headers: this.#headers,
        body: body === undefined ? null : JSON.stringify(body),
        signal: deadline.signal,
      })
      const text = await response.body.text()
      if (response.statusCode >= 300) throw UpstreamError.ofText(text, response.statusCode)
      return text
    } finally {
      clearTimeout(timer)
    }
  }

  readonly ask: Ask = async (path, body) => JSON.parse(await this.text(path, body))

  close(): void {
    void this.#callPool.destroy()
    void this.#askPool.destroy()
  }

  #watch(socket: Socket): void {
    this.#sockets.add(socket)
    socket.once('close', () => {
      this.#sockets.delete(socket)
      this.#bytesOfClosedSockets += socket.bytesRead
    })
  }
}
