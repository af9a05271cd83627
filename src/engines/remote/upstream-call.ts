import type { Dispatcher } from 'undici'
import { EventSplitter, MOST_EVENT_BYTES } from './event-splitter.js'
import type { UpstreamRequest } from './protocol.js'
import type { Replica } from './replica.js'
import { UpstreamError } from './upstream-error.js'

const ABANDONED = new Error('the request has ended')

/** One request to one replica. */
export class UpstreamCall implements Dispatcher.DispatchHandler {
  #controller: Dispatcher.DispatchController | undefined
  #status = 0
  /** Undefined for a reply that is not a stream, which is gathered whole. */
  #events: EventSplitter | undefined
  readonly #chunks: Buffer[] = []
  #bytes = 0
  #isOver = false

  /** `onEnd` is called once, with the failure if there is one, unless the call is abandoned first. */
  constructor(
    readonly replica: Replica,
    private readonly request: UpstreamRequest,
    private readonly onEnd: (error?: unknown) => void,
  ) {}

  get hasReply(): boolean {
    return this.#status !== 0
  }

  send(): void {
    const { replica, request } = this
    replica.calls.add(this)
    replica.post(request.path, JSON.stringify(request.body), this)
  }

  pause(): void {
    this.#controller?.pause()
  }

  resume(): void {
    this.#controller?.resume()
  }

  /** Closes the connection, which is how every engine is told to stop. */
  abandon(): void {
    if (this.#end()) this.#controller?.abort(ABANDONED)
  }

  fail(error: unknown): void {
    if (this.#isOver) return
    this.abandon()
    this.onEnd(error)
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller
    if (this.#isOver) controller.abort(ABANDONED)
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, unknown>): void {
    this.#status = status
    const isStream = status === 200 && String(headers['content-type']).startsWith('text/event-stream')
    this.#events = isStream ? new EventSplitter(this.request.read) : undefined
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.#isOver) return
    try {
      if (this.#events !== undefined) return this.#events.push(chunk)
      this.#chunks.push(chunk)
      this.#bytes += chunk.length
      if (this.#bytes > MOST_EVENT_BYTES) throw new Error(`its reply has more than ${MOST_EVENT_BYTES} bytes`)
    } catch (error) {
      this.fail(error)
    }
  }

  onResponseEnd(): void {
    if (!this.#end()) return
    try {
      const whole = Buffer.concat(this.#chunks).toString()
      if (this.#status !== 200) throw UpstreamError.ofText(whole, this.#status)
      if (this.#events === undefined) this.request.read(whole)
    } catch (error) {
      return this.onEnd(error)
    }
    this.onEnd()
  }

  onResponseError(_: unknown, error: Error): void {
    if (this.#end()) this.onEnd(error)
  }

  #end(): boolean {
    if (this.#isOver) return false
    this.#isOver = true
    this.replica.calls.delete(this)
    return true
  }
}
