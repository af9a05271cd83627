/** Gathers a request's body. It grows with what has come, not with what was announced, which costs a client nothing. */
export class BodyBuffer {
  #chunks: Uint8Array[] = []
  length = 0

  add(chunk: Uint8Array): void {
    if (chunk.length > 0) this.#chunks.push(new Uint8Array(chunk))
    this.length += chunk.length
  }

  /** The body in a buffer of its own, which can be transferred to a worker. */
  take(): Uint8Array {
    const chunks = this.#chunks
    this.#chunks = []
    if (chunks.length === 1) return chunks[0]!
    const body = Buffer.allocUnsafeSlow(this.length)
    let at = 0
    for (const chunk of chunks) {
      body.set(chunk, at)
      at += chunk.length
    }
    return body
  }
}
