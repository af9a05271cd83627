import { type Fault, faultOf, invalidRequest } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'
import { show } from '../../core/show.js'
import { webSocketWire } from '../../dialects/wire.js'
import { LiveRequest, type ReplySink } from '../../pipeline/live-request.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { WebSocketLink, WebSocketListener } from '../../transport/transport.js'
import { bodyTooLarge, type CallContext, PIPELINE_ROUTES } from '../calls.js'
import type { Swept } from '../sweeper.js'
import { SendQueue } from './send-queue.js'
import { type Envelope, skim } from './skim.js'

/** Well within the minute after which proxies close a quiet connection. */
const PING_MS = 20_000
/** A peer that has answered no ping for this long is gone, though its socket may never say so. */
const SILENCE_MS = 3 * PING_MS
/** Refusals belong to no admitted request, so only this bounds those that a client causes and does not read. */
const MOST_UNSENT_REFUSALS = 10_000
const CANCELLED: Fault = { code: 'cancelled', message: 'The request was cancelled' }

/** One `/ws` connection, which carries many requests. */
export class Connection implements WebSocketListener, Swept {
  /** By the client's id, until their last message has been queued. */
  readonly #live = new Map<string, LiveRequest>()
  readonly #queue: SendQueue
  #credit: number
  #unsentRefusals = 0
  #heard = true
  #heardAt = 0
  #pingedAt: number | undefined
  #progressed = true
  #progressedAt = 0
  #lastUnsent = 0

  constructor(
    private readonly link: WebSocketLink,
    private readonly pipeline: Pipeline,
    private readonly context: CallContext,
    private readonly afterClose: () => void,
  ) {
    this.#queue = new SendQueue(link, () => this.#shareCredit())
    this.#credit = context.settings.maxStreamBufferBytes
    context.sweeper.add(this)
  }

  onMessage(message: Uint8Array, isBinary: boolean): void {
    this.#heard = true
    try {
      this.#handle(skim(message, isBinary), message, isBinary)
    } catch (error) {
      this.#refuse(null, faultOf(error), isBinary)
    }
  }

  onPong(): void {
    this.#heard = true
  }

  onDrain(): void {
    this.#progressed = true
    this.#queue.resume()
  }

  onClose(): void {
    this.context.sweeper.delete(this)
    for (const request of this.#live.values()) request.close()
    this.#live.clear()
    this.#queue.discard()
    this.afterClose()
  }

  sweep(now: number): void {
    const unsent = this.link.unsentBytes
    if (this.#progressed || unsent === 0 || unsent < this.#lastUnsent) this.#progressedAt = now
    // A slow reader finds our ping behind all that it has yet to read, so taking bytes counts as an answer.
    if (this.#heard || this.#progressed) this.#heardAt = now
    this.#progressed = this.#heard = false
    this.#lastUnsent = unsent
    this.#pingedAt ??= now
    const hasStalled = now - this.#progressedAt >= this.context.settings.stallTimeout * 1000
    if (hasStalled || now - this.#heardAt >= SILENCE_MS) return this.link.destroy()
    if (now - this.#pingedAt < PING_MS) return
    this.#pingedAt = now
    this.link.ping()
  }

  #handle({ type, id, path }: Envelope, message: Uint8Array, isBinary: boolean): void {
    if (type !== 'request' && type !== 'cancel') {
      throw invalidRequest(`type must be "request" or "cancel", not ${show(type)}`, 'type')
    }
    if (id === undefined || Buffer.byteLength(id) > LIMITS.webSocketIdBytes) {
      throw invalidRequest(`id must be a string of at most ${LIMITS.webSocketIdBytes} bytes`, 'id')
    }
    if (type === 'cancel') return this.#live.get(id)?.fail(CANCELLED)
    if (this.#live.has(id)) throw invalidRequest(`The id ${show(id)} is that of a request that has not ended`, 'id')
    const refusal = this.#start(id, path, message, isBinary)
    if (refusal !== undefined) this.#refuse(id, refusal, isBinary)
  }

  #start(id: string, path: string | undefined, message: Uint8Array, isBinary: boolean): Fault | undefined {
    const route = PIPELINE_ROUTES.get(path ?? '')
    if (route === undefined) {
      const problem = `path must be one of ${[...PIPELINE_ROUTES.keys()].join(', ')}, not ${show(path)}`
      return { code: path === undefined ? 'invalid_request' : 'route_not_found', message: problem, param: 'path' }
    }
    const { maxBodyBytes } = this.context.settings
    if (message.length > maxBodyBytes) return bodyTooLarge(`${message.length}`, maxBodyBytes)
    // The request keeps its place until the socket has its last message, which bounds what a client can leave unread.
    const end = (frames: Uint8Array): void => {
      this.#live.delete(id)
      this.#queue.add(frames, () => (request as LiveRequest).close())
    }
    const sink: ReplySink = {
      accept: () => undefined,
      write: (frames) => this.#queue.add(frames),
      end,
      fail: (fault) => end(webSocketWire(id, isBinary).error(fault)),
    }
    const request = this.pipeline.admit({
      route,
      wire: { kind: 'websocket', id, isBinary },
      announcedBytes: message.length,
      sink,
    })
    if (!(request instanceof LiveRequest)) return request
    this.#live.set(id, request)
    request.setCredit(this.#credit)
    request.submit(new Uint8Array(message))
    return undefined
  }

  #refuse(id: string | null, fault: Fault, isBinary: boolean): void {
    if (++this.#unsentRefusals > MOST_UNSENT_REFUSALS && this.link.unsentBytes > 0) return this.link.destroy()
    this.#queue.add(webSocketWire(id, isBinary).error(fault), () => this.#unsentRefusals--)
  }

  /** The connection's requests share one buffer, so they pause and go on together. */
  #shareCredit(): void {
    const credit = this.context.settings.maxStreamBufferBytes - this.#queue.unsentBytes
    if (credit > 0 !== this.#credit > 0) for (const request of this.#live.values()) request.setCredit(credit)
    this.#credit = credit
  }
}
