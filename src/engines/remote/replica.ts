import { type Dispatcher, Pool } from 'undici'
import type { Ask, ReplicaModel } from './protocol.js'
import { UpstreamError } from './upstream-error.js'

const CONNECT_MS = 5000
const ASK_MS = 10_000
/** Under the five seconds after which vLLM, SGLang and llama.cpp close an idle connection. */
const KEEP_ALIVE_MS = 4000

/** One engine process, and the pool of connections to it. */
export class Replica {
  /** Undefined while it is down. */
  model: ReplicaModel | undefined
  /** Those in flight. */
  readonly calls = new Set<{ fail(error: unknown): void }>()
  readonly #pool: Pool
  readonly #prefix: string
  readonly #headers: Record<string, string>

  constructor(
    readonly url: string,
    apiKey: string | undefined,
  ) {
    const { origin, pathname } = new URL(url)
    this.#prefix = pathname.replace(/(\/v1)?\/*$/, '')
    this.#headers = { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) }
    // A request may wait in an engine's queue for any time. Health checks find an engine that hangs.
    const timeouts = {
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
    }
    this.#pool = new Pool(origin, { ...timeouts, connectTimeout: CONNECT_MS })
  }

  post(path: string, body: string, handler: Dispatcher.DispatchHandler): void {
    this.#pool.dispatch({ method: 'POST', path: this.#prefix + path, headers: this.#headers, body }, handler)
  }

  async text(path: string, body?: object): Promise<string> {
    const response = await this.#pool.request({
      method: body === undefined ? 'GET' : 'POST',
      path: this.#prefix + path,
      headers: this.#headers,
      body: body === undefined ? null : JSON.stringify(body),
      signal: AbortSignal.timeout(ASK_MS),
    })
    const text = await response.body.text()
    if (response.statusCode >= 300) throw UpstreamError.ofText(text, response.statusCode)
    return text
  }

  readonly ask: Ask = async (path, body) => JSON.parse(await this.text(path, body))

  close(): void {
    void this.#pool.destroy()
  }
}
