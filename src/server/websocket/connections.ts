import { settlesWithin } from '../../core/deadline.js'
import type { Fault } from '../../core/errors.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { Exchange, WebSocketLink } from '../../transport/transport.js'
import type { CallContext } from '../calls.js'
import { respondWithFault } from '../responses.js'
import type { Connection } from './connection.js'

const SUBPROTOCOL = 'tokenduct'
const GOING_AWAY = 1001
/** How long clients have to answer our close frame. */
const GOODBYE_MS = 300

export type Protocol = new (...parts: ConstructorParameters<typeof Connection>) => Connection

/** The open WebSockets, of every route. */
export class Connections {
  readonly #links = new Set<WebSocketLink>()
  #refusal: Fault | undefined
  #onEmpty: (() => void) | undefined

  constructor(private readonly most: number) {}

  get size(): number {
    return this.#links.size
  }

  accept(exchange: Exchange, Speaker: Protocol, pipeline: Pipeline, context: CallContext): void {
    if (exchange.upgrade === undefined) {
      const fault: Fault = {
        code: 'upgrade_required',
        message: 'This route takes a WebSocket. A proxy must pass on the Upgrade header.',
      }
      return respondWithFault(exchange, fault, { upgrade: 'websocket' })
    }
    const refusal = this.#refusal ?? (this.size >= this.most ? this.#full : undefined)
    if (refusal !== undefined) return respondWithFault(exchange, refusal)
    const offered = exchange.header('sec-websocket-protocol')?.split(',') ?? []
    exchange.upgrade(offered.some((name) => name.trim() === SUBPROTOCOL) ? SUBPROTOCOL : undefined, (link) => {
      this.#links.add(link)
      return new Speaker(link, pipeline, context, () => {
        this.#links.delete(link)
        if (this.size === 0) this.#onEmpty?.()
      })
    })
  }

  refuseNew(fault: Fault): void {
    this.#refusal = fault
  }

  async closeAll(): Promise<void> {
    // The last messages of the requests that have just been ended are still in their queues.
    await new Promise(setImmediate)
    const closed = new Promise<void>((resolve) => {
      this.#onEmpty = resolve
    })
    if (this.size === 0) return
    for (const link of this.#links) link.close(GOING_AWAY, 'The server is shutting down')
    if (!(await settlesWithin(closed, GOODBYE_MS))) for (const link of this.#links) link.destroy()
  }

  get #full(): Fault {
    return { code: 'overloaded', message: `The server is at its limit of ${this.most} WebSockets (--max-websockets)` }
  }
}
