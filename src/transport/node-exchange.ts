import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { writeChunk } from './node-chunks.js'
import type { Exchange, ExchangeListener, ExchangeTrace, Headers, Upgrade } from './transport.js'

const NO_BYTES = new Uint8Array(0)

export class NodeExchange implements Exchange {
  readonly method: string
  readonly path: string
  upgrade?: Upgrade
  commonHeaders?: Headers
  trace?: ExchangeTrace
  #listener: ExchangeListener | undefined
  /** Set once the head has left, from when ready-made chunks can skip the response's slower path. */
  #socket: Socket | undefined
  #over = false

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly server: { readonly keepAlive: boolean },
  ) {
    this.method = request.method ?? ''
    this.path = (request.url ?? '').split('?', 1)[0]!
  }

  header(name: string): string | undefined {
    return this.request.headers[name]?.toString()
  }

  query(): string {
    return (this.request.url ?? '').slice(this.path.length + 1)
  }

  listen(listener: ExchangeListener): void {
    this.#listener = listener
    const { response, request } = this
    const onClose = (): void => {
      if (this.#over) return
      this.#over = true
      this.trace?.onEnd()
      listener.onAbort()
    }
    response.on('close', onClose)
    // A pipelined response that still waits for its turn on the socket is never told that the socket closed.
    if (response.socket === null) {
      request.socket.setMaxListeners(0).once('close', onClose)
      response.once('socket', (socket: Socket) => socket.off('close', onClose))
    }
  }

  readBody(onChunk: (chunk: Uint8Array, isLast: boolean) => void): void {
    this.request.on('data', (chunk: Buffer) => this.#over || onChunk(chunk, false))
    this.request.on('end', () => this.#over || onChunk(NO_BYTES, true))
  }

  respond(status: number, headers: Headers, body: Uint8Array | string): void {
    if (this.#over) return
    this.begin(status, { ...headers, 'content-length': String(Buffer.byteLength(body)) })
    this.#over = true
    this.response.end(typeof body === 'string' ? body : Buffer.from(body))
    this.trace?.onEnd(status)
  }

  begin(status: number, headers: Headers): void {
    if (this.#over) return
    if (!this.server.keepAlive) this.response.shouldKeepAlive = false
    this.response.writeHead(status, { ...this.commonHeaders, ...headers })
  }

  write(bytes: Uint8Array): boolean {
    if (this.#over || bytes.length === 0) return true
    if (this.#socket === undefined) return this.#writeToResponse(bytes)
    const ready = writeChunk(this.#socket, bytes)
    if (!ready) this.#socket.once('drain', () => this.#over || this.#listener?.onDrain())
    return ready
  }

  /** Node 26 holds a tick's writes in the response, where one to the socket would pass them, and may emit no drain. */
  #writeToResponse(bytes: Uint8Array): boolean {
    const { response } = this
    const ready: boolean = response.write(Buffer.from(bytes), (error) => {
      if (!ready && !error && !this.#over) this.#listener?.onDrain()
    })
    if (response.chunkedEncoding && response.socket) {
      process.nextTick(() => {
        this.#socket ??= response.socket ?? undefined
      })
    }
    return ready
  }

  end(bytes: Uint8Array): void {
    if (this.#over) return
    this.#over = true
    this.response.end(Buffer.from(bytes))
    this.trace?.onEnd(this.response.statusCode)
  }

  destroy(): void {
    if (!this.#over) this.request.socket.destroy()
  }
}
