import type { Fault } from '../core/errors.js'
import { pack } from '../core/mailbox.js'
import type { SchedulerReport, ShardReport } from '../core/messages.js'
import { readBatch, type VisitOutput } from '../core/output-batch.js'
import { createKeySource, type RequestKey } from '../core/request-key.js'
import type { ModelHandle } from '../ingress/job.js'
import { LiveRequest, type RequestHome, type RequestIntent } from './live-request.js'
import type { Stages } from './stages.js'

export interface PipelineOptions {
  stages: Stages
  model: ModelHandle
  maxRequests: number
  onFault(key: RequestKey, fault: Fault): void
  nextKey?: () => RequestKey
}

const LAST_TICKET = 2 ** 30 - 1

/** Admits requests, and routes the stages' reports to them. It has no threads, sockets or clock of its own. */
export class Pipeline {
  readonly model: ModelHandle
  readonly #home: RequestHome
  readonly #nextKey: () => RequestKey
  readonly #bySlot: (LiveRequest | undefined)[] = []
  readonly #freeSlots: number[] = []
  readonly #idleWaiters: (() => void)[] = []
  #ticket = 0
  #refusal: Fault | undefined

  constructor(private readonly options: PipelineOptions) {
    this.model = options.model
    this.#nextKey = options.nextKey ?? createKeySource()
    this.#home = {
      stages: options.stages,
      model: options.model,
      release: (request) => this.#release(request),
      noteFault: (request, fault) => options.onFault(request.key, fault),
    }
  }

  get activeCount(): number {
    return this.#bySlot.length - this.#freeSlots.length
  }

  get requests(): LiveRequest[] {
    return this.#bySlot.filter((request) => request !== undefined)
  }

  /** Decides from the headers alone. An admitted request holds its place until its `close`. */
  admit(intent: RequestIntent): LiveRequest | Fault {
    const { maxRequests } = this.options
    if (this.#refusal !== undefined) return this.#refusal
    if (this.activeCount >= maxRequests) {
      return { code: 'overloaded', message: `The server is at its limit of ${maxRequests} requests (--max-requests)` }
    }
    this.#ticket = (this.#ticket % LAST_TICKET) + 1
    const seat = { slot: this.#freeSlots.pop() ?? this.#bySlot.length, ticket: this.#ticket }
    const request = new LiveRequest(this.#home, this.#nextKey(), seat, intent)
    this.#bySlot[seat.slot] = request
    return request
  }

  refuseNewWork(fault: Fault): void {
    this.#refusal = fault
  }

  untilIdle(): Promise<void> {
    return new Promise((resolve) => (this.activeCount === 0 ? resolve() : this.#idleWaiters.push(resolve)))
  }

  takeShardReport({ batches, endedChoices }: ShardReport): void {
    const { scheduler } = this.options.stages
    for (const { key, choice } of endedChoices) scheduler.post(pack({ type: 'end-choice', key, choice }))
    if (endedChoices.length > 0) scheduler.wake()
    for (const batch of batches) readBatch(batch, this.#deliver)
  }

  takeSchedulerReport({ seats, fault }: SchedulerReport): void {
    for (const { slot, ticket } of seats) this.#find(slot, ticket)?.interrupt(fault)
  }

  readonly #deliver: VisitOutput = (slot, ticket, bytes, status) => this.#find(slot, ticket)?.takeOutput(bytes, status)

  #find(slot: number, ticket: number): LiveRequest | undefined {
    const request = this.#bySlot[slot]
    return request?.seat.ticket === ticket ? request : undefined
  }

  #release({ seat }: LiveRequest): void {
    this.#bySlot[seat.slot] = undefined
    this.#freeSlots.push(seat.slot)
    if (this.activeCount === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve()
  }
}
