import { CANCELLED, type Fault, invalidRequest, TokenductError } from '../core/errors.js'
import { show } from '../core/show.js'
import type { ResponseRecord, StoredResponse } from '../ingress/job.js'
import type { Recorder } from '../pipeline/recorder.js'
import { MemoryResponseStore } from './memory-response-store.js'
import { asEndedBy, asInProgress } from './response-status.js'
import { bytesOf, type KeptResponse, type ResponseStore, type StoreBounds } from './response-store.js'

/** Who has everything while the server has no keys. */
export const SOLE_OWNER = ''

interface Running {
  /** With the Response as it began. */
  kept: KeptResponse
  cancel(fault: Fault): void
  saved: Promise<void>
}

const notFound = (id: string): TokenductError =>
  new TokenductError('response_not_found', `There is no response ${show(id)}. It may have expired, or not been stored.`)

/** The Responses API's state: those that run here, those that are stored, and those that only a WebSocket knows. */
export class Responses {
  readonly #running = new Map<string, Running>()
  /** What WebSockets made with `store: false`. Each socket is an owner, and all share one bound. */
  readonly #ofSockets: MemoryResponseStore

  constructor(
    private readonly store: ResponseStore,
    private readonly bounds: StoreBounds,
  ) {
    this.#ofSockets = new MemoryResponseStore(bounds)
  }

  get size(): number {
    return this.store.size + this.#running.size + this.#ofSockets.size
  }

  /** For one request. `socket` names the WebSocket that it came on. */
  recorder(owner: string, socket?: string): Recorder {
    let save: Recorder['save'] = async () => undefined
    return {
      recall: (ids) => this.#recall(ids, owner, socket),
      open: (record, cancel) => {
        if (!record.store && socket === undefined) return undefined
        const { id, previousId, input, initial: response, background } = record
        const kept = { id, previousId, input, response, background, owner }
        const refusal = this.#lackOfRoom(record)
        if (refusal !== undefined) return refusal
        save = record.store ? this.#run(kept, cancel) : (outcome) => this.#keepForSocket(kept, socket!, outcome)
        return undefined
      },
      save: (outcome) => save(outcome),
    }
  }

  forgetSocket(socket: string): void {
    this.#ofSockets.forget(socket)
  }

  async get(owner: string, id: string): Promise<KeptResponse> {
    const running = this.#findRunning(owner, id)?.kept
    const kept = running ? { ...running, response: asInProgress(running.response) } : await this.store.get(owner, id)
    if (kept === undefined) throw notFound(id)
    return kept
  }

  /** One that has ended stays as it is. */
  async cancel(owner: string, id: string): Promise<KeptResponse> {
    const { background } = await this.get(owner, id)
    if (!background) throw invalidRequest('Only a response that was made with background: true can be cancelled')
    await this.#stop(owner, id)
    return this.get(owner, id)
  }

  async delete(owner: string, id: string): Promise<void> {
    await this.#stop(owner, id)
    if (!(await this.store.delete(owner, id))) throw notFound(id)
  }

  #findRunning(owner: string, id: string): Running | undefined {
    const running = this.#running.get(id)
    return running?.kept.owner === owner ? running : undefined
  }

  async #stop(owner: string, id: string): Promise<void> {
    const running = this.#findRunning(owner, id)
    running?.cancel(CANCELLED)
    await running?.saved
  }

  #lackOfRoom({ input, initial }: ResponseRecord): Fault | undefined {
    const [bytes, { maxBytes }] = [bytesOf({ input, response: initial }), this.bounds]
    if (bytes <= maxBytes) return undefined
    const message = `Keeping this response takes ${bytes} bytes, and the limit is ${maxBytes} (--response-store-bytes)`
    return { code: 'invalid_request', message, param: 'store' }
  }

  #run(kept: KeptResponse, cancel: Running['cancel']): Recorder['save'] {
    let markSaved!: () => void
    const saved = new Promise<void>((resolve) => {
      markSaved = resolve
    })
    this.#running.set(kept.id, { kept, cancel, saved })
    return async (outcome) => {
      try {
        const response = outcome instanceof Uint8Array ? outcome : asEndedBy(kept.response, outcome)
        await this.store.put({ ...kept, response })
      } finally {
        this.#running.delete(kept.id)
        markSaved()
      }
    }
  }

  /** Nobody could retrieve one that failed, and its socket may have closed. */
  async #keepForSocket(kept: KeptResponse, socket: string, outcome: Uint8Array | Fault): Promise<void> {
    if (outcome instanceof Uint8Array) await this.#ofSockets.put({ ...kept, owner: socket, response: outcome })
  }

  async #recall(ids: readonly string[], owner: string, socket: string | undefined): Promise<StoredResponse[]> {
    const found = new Map<string, StoredResponse>()
    let bytes = 0
    for (const asked of ids) {
      for (let id: string | undefined = asked; id !== undefined && !found.has(id); ) {
        const kept: KeptResponse | undefined = await this.#use(id, owner, socket)
        if (kept === undefined) break
        bytes += bytesOf(kept)
        if (bytes > this.bounds.maxBytes && found.size > 0) {
          const limit = `${this.bounds.maxBytes} bytes (--response-store-bytes)`
          throw invalidRequest(`The earlier responses hold more than the limit of ${limit}`, 'previous_response_id')
        }
        found.set(id, { id, input: kept.input, response: kept.response })
        id = kept.previousId
      }
    }
    return [...found.values()].reverse()
  }

  async #use(id: string, owner: string, socket: string | undefined): Promise<KeptResponse | undefined> {
    const running = this.#findRunning(owner, id)
    if (running !== undefined) return running.kept
    return (socket === undefined ? undefined : await this.#ofSockets.use(socket, id)) ?? this.store.use(owner, id)
  }
}
