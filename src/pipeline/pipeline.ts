import type { Fault } from '../core/errors.js'
import { pack } from '../core/mailbox.js'
import type { SchedulerReport, ShardReport } from '../core/messages.js'
import { readBatch, type VisitOutput } from '../core/output-batch.js'
import { createKeySource, type RequestKey } from '../core/request-key.js'
import type { ModelHandle } from '../ingress/job.js'
import { LiveRequest, type RequestHome, type RequestIntent } from './live-request.js'
import type { Recorder } from './recorder.js'
import type { Stages } from './stages.js'

export interface PipelineOptions {
  stages: Stages
  model: ModelHandle
  maxRequests: number
  maxInflightBytes: number
  onFault(key: RequestKey, fault: Fault): void
  /** For a request that turns out to need one, and whose intent has none. */
  createRecorder(): Recorder
  /** Why the engine can take no work just now, if it cannot. */
  outage?: () => Fault | undefined
  nextKey?: () => RequestKey
}

const LAST_TICKET = 2 ** 30 - 1
/** A request this small is bounded by the count alone, so that large ones cannot shut it out. */
const SMALL_REQUEST_BYTES = 64 * 1024
/** Mail that a stalled stage may leave unread, though its requests have gone, before no more are admitted. */
const MOST_UNREAD_BYTES = 2 ** 28

/** Admits requests, and routes the stages' reports to them. It has no threads, sockets or clock of its own. */
export class Pipeline {
  readonly model: ModelHandle
  readonly #home: RequestHome
  readonly #nextKey: () => RequestKey
  readonly #bySlot: (LiveRequest | undefined)[] = []
  readonly #freeSlots: number[] = []
  readonly #idleWaiters: (() => void)[] = []
  #ticket = 0
  #heldBytes = 0
  #refusal: Fault | undefined

  constructor(private readonly options: PipelineOptions) {
    this.model = options.model
    this.#nextKey = options.nextKey ?? createKeySource()
    this.#home = {
      stages: options.stages,
      model: options.model,
      createRecorder: options.createRecorder,
      outage: () => options.outage?.(),
      charge: (from, to) => this.#charge(from, to),
      release: (request) => this.#release(request),
      noteFault: (request, fault) => options.onFault(request.key, fault),
    }
  }

  get activeCount(): number {
    return this.#bySlot.length - this.#freeSlots.length
  }

  get heldBytes(): number {
    return this.#heldBytes
  }

  get requests(): LiveRequest[] {
    return this.#bySlot.filter((request) => request !== undefined)
  }

  /** Decides from the headers alone. An admitted request holds its place until its `close`. */
  admit(intent: RequestIntent): LiveRequest | Fault {
    const refusal = this.#refusal ?? this.#lackOfPlace() ?? this.#lackOfRoom(0, intent.announcedBytes)
    if (refusal !== undefined) return refusal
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

  takeShardReport({ batches, endedChoices, records }: ShardReport): void {
    const { scheduler } = this.options.stages
    for (const { key, choice } of endedChoices) scheduler.post(pack({ type: 'end-choice', key, choice }))
    if (endedChoices.length > 0) scheduler.wake()
    for (const { seat, bytes } of records) this.#find(seat.slot, seat.ticket)?.takeRecord(bytes)
    for (const batch of batches) readBatch(batch, this.#deliver)
  }

  takeSchedulerReport({ seats, fault }: SchedulerReport): void {
    for (const { slot, ticket } of seats) this.#find(slot, ticket)?.interrupt(fault)
  }

  /** The scheduler's thread has died, and with it every sequence. The shards still have the text so far. */
  loseScheduler(fault: Fault): void {
    for (const request of this.requests) if (request.generating) request.interrupt(fault)
  }

  loseShard(index: number, fault: Fault): void {
    const shard = this.options.stages.shards[index]
    for (const request of this.requests) if (request.generating && request.shard === shard) request.fail(fault)
  }

  /** A thread could not be replaced, so a request that waited for it would wait for ever. */
  breakDown(fault: Fault): void {
    this.refuseNewWork(fault)
    for (const request of this.requests) request.fail(fault)
  }

  #lackOfPlace(): Fault | undefined {
    const { maxRequests, stages } = this.options
    if (this.activeCount >= maxRequests) {
      return { code: 'overloaded', message: `The server is at its limit of ${maxRequests} requests (--max-requests)` }
    }
    const unread = stages.shards.reduce((sum, shard) => sum + shard.unreadBytes, stages.scheduler.unreadBytes)
    if (unread < MOST_UNREAD_BYTES) return undefined
    return { code: 'overloaded', message: 'The engine has fallen too far behind to be given more requests' }
  }

  /** A request that is alone always has room, or it would be told to retry what could never work. */
  #lackOfRoom(from: number, to: number): Fault | undefined {
    const { maxInflightBytes } = this.options
    const others = this.#heldBytes - from
    if (to <= Math.max(from, SMALL_REQUEST_BYTES) || others === 0 || others + to <= maxInflightBytes) return undefined
    const message = `The request needs ${to} bytes, and others hold ${others} of the ${maxInflightBytes} (--max-inflight-bytes)`
    return { code: 'overloaded', message }
  }

  #charge(from: number, to: number): Fault | undefined {
    const refusal = this.#lackOfRoom(from, to)
    if (refusal === undefined) this.#heldBytes += to - from
    return refusal
  }

  readonly #deliver: VisitOutput = (slot, ticket, bytes, status) => this.#find(slot, ticket)?.takeOutput(bytes, status)

  #find(slot: number, ticket: number): LiveRequest | undefined {
    const request = this.#bySlot[slot]
    return request?.ticket === ticket ? request : undefined
  }

  #release({ seat, heldBytes }: LiveRequest): void {
    this.#heldBytes -= heldBytes
    this.#bySlot[seat.slot] = undefined
    this.#freeSlots.push(seat.slot)
    if (this.activeCount === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve()
  }
}
