export type Headers = Readonly<Record<string, string>>

export interface ExchangeListener {
  /** The socket takes bytes again after a `write` that returned false. */
  onDrain(): void
  /** The connection closed before `respond` or `end`. */
  onAbort(): void
}

/** One HTTP request and its response. After the response or the connection has ended, every method does nothing. */
export interface Exchange {
  readonly method: string
  /** Without the query, and not decoded. */
  readonly path: string
  /** `name` is in lower case. Headers can be read only until the handler returns. */
  header(name: string): string | undefined
  /** Both must be called before the handler returns, if at all. A chunk is valid only during its call. */
  listen(listener: ExchangeListener): void
  readBody(onChunk: (chunk: Uint8Array, isLast: boolean) => void): void

  /** A whole response. The rest of an unread body is discarded, so that the client gets to see the status. */
  respond(status: number, headers: Headers, body: Uint8Array | string): void
  /** Makes the response a chunked one, whose head goes out with the first bytes. */
  begin(status: number, headers: Headers): void
  /** Takes all the bytes, and does not keep the view. False asks for no more until `onDrain`. */
  write(bytes: Uint8Array): boolean
  end(bytes: Uint8Array): void
  /** Drops the connection. */
  destroy(): void
}

export interface ListenOptions {
  host: string
  port: number
  onRequest(exchange: Exchange): void
}

export interface Transport {
  readonly name: 'uws' | 'node'
  readonly port: number
  /** From now on each response closes its connection, so that clients and proxies move to another replica. */
  stopKeepAlive(): void
  /** Stops listening and closes every connection. */
  close(): Promise<void>
}
