import { CANCELLED, type Fault, faultOf } from '../core/errors.js'
import { Lifecycle, type Outcome } from '../core/lifecycle.js'
import { pack } from '../core/mailbox.js'
import type { MaskMemory } from '../core/mask-exchange.js'
import type { ShardMessage, WireSpec } from '../core/messages.js'
import { OutputStatus } from '../core/output-batch.js'
import type { Seat } from '../core/request-board.js'
import { type RequestKey, shardOf } from '../core/request-key.js'
import type { GrammarUser } from '../grammar/grammar-worker.js'
import type { IngressResult, ModelHandle, ReplyHead, ResponseRecord, Route, StoredResponse } from '../ingress/job.js'
import type { QueuedJob } from '../ingress/job-queue.js'
import type { Recorder } from './recorder.js'
import type { StageLink, Stages } from './stages.js'

/**
 * Where a request's reply goes. Unless its client leaves first, it gets exactly one `end` or `fail`.
 * Bytes are a view of a whole batch, valid until the microtasks that the sink has queued have run.
 */
export interface ReplySink {
  /** The request is valid. Comes before any bytes. */
  accept(head: ReplyHead): void
  write(bytes: Uint8Array): void
  end(bytes: Uint8Array): void
  fail(fault: Fault): void
}

export interface RequestIntent {
  route: Route
  wire: WireSpec
  /** What the client says that the body will take. Nothing is set aside for it, as saying so costs nothing. */
  announcedBytes: number
  sink: ReplySink
  recorder?: Recorder
}

export interface RequestHome {
  stages: Stages
  model: ModelHandle
  createRecorder(): Recorder
  outage(): Fault | undefined
  /** Changes what the request counts as holding, unless the server has no room for that. */
  charge(from: number, to: number): Fault | undefined
  /** Called once, when no stage and no connection holds anything of the request. */
  release(request: LiveRequest): void
  /** Called once for each request that ends in a fault. */
  noteFault(request: LiveRequest, fault: Fault): void
}

type Accepted = Extract<IngressResult, { type: 'generate' | 'answer' }>

const drop = (): void => undefined
const NOBODY: ReplySink = { accept: drop, write: drop, end: drop, fail: drop }

/** An admitted request, as the I/O thread follows it from its headers to its last byte. */
export class LiveRequest {
  readonly lifecycle = new Lifecycle()
  readonly shard: StageLink<ShardMessage>
  /** Its share of the bytes in flight: its body, and later its prompts and choices. */
  heldBytes = 0
  readonly ticket: number
  /** The sink, while the request is streaming. With it, a token touches no other object of the request. */
  #stream: ReplySink | undefined
  #job: QueuedJob | undefined
  #grammarUser: GrammarUser | undefined
  /** Why the request was interrupted, while its shard sends the last of the text. */
  #interruption: Fault | undefined
  /** Nobody, once the client has gone or has all that it will get. */
  #sink: ReplySink
  /** From when its response is opened until that has been saved. */
  #recorder: Recorder | undefined
  #finalResponse: Uint8Array | undefined
  /** It runs to its end whether or not its client stays. */
  #isBackground = false
  #hasCredit = true
  #onBoard = true
  #closed = false
  #released = false

  constructor(
    private readonly home: RequestHome,
    readonly key: RequestKey,
    readonly seat: Seat,
    private readonly intent: RequestIntent,
  ) {
    const { board, shards } = home.stages
    this.shard = shards[shardOf(key, shards.length)]!
    this.ticket = seat.ticket
    this.#sink = intent.sink
    board.setCredit(seat, true)
  }

  /** Whether the scheduler and a shard have it. */
  get generating(): boolean {
    return this.lifecycle.phase === 'queued' || this.lifecycle.phase === 'streaming'
  }

  /** Counts the body that has come so far. False when there is no room for it, and the request has failed. */
  holdBody(bytes: number): boolean {
    return !this.lifecycle.ended && this.#hold(bytes)
  }

  /** Takes the body, which must own its buffer. */
  submit(body: Uint8Array): void {
    if (!this.holdBody(body.length)) return
    this.lifecycle.moveTo('tokenizing')
    this.#enqueue(body)
  }

  /** How many more bytes the connection will hold for this request. Its sequences run only while there are some. */
  setCredit(bytes: number): void {
    const hasCredit = bytes > 0 || this.#sink === NOBODY
    if (hasCredit === this.#hasCredit || !this.#onBoard) return
    this.#hasCredit = hasCredit
    this.home.stages.board.setCredit(this.seat, hasCredit)
    if (hasCredit) this.home.stages.scheduler.wake()
  }

  takeOutput(bytes: Uint8Array, status: OutputStatus): void {
    if (status === OutputStatus.more && this.#stream !== undefined) return this.#stream.write(bytes)
    if (!this.generating) return
    if (status === OutputStatus.done) return this.#complete(bytes)
    if (bytes.length > 0) {
      if (this.lifecycle.phase === 'queued') this.lifecycle.moveTo('streaming')
      this.#stream = this.#sink
      this.#stream.write(bytes)
    }
    if (status === OutputStatus.interrupted) this.fail(this.#interruption!)
  }

  /** The final Response, which comes just ahead of the reply's last bytes. */
  takeRecord(bytes: Uint8Array): void {
    this.#finalResponse = bytes
  }

  /** Fails the request after the text that has been generated so far. */
  interrupt(fault: Fault): void {
    if (!this.generating) return this.fail(fault)
    if (this.#interruption !== undefined) return
    this.#interruption = fault
    this.#leaveBoard()
    this.#tellShard('interrupt')
  }

  /** Fails the request at once, if it has not ended. */
  fail(fault: Fault): void {
    if (this.lifecycle.ended) return
    this.#end('failed')
    this.home.noteFault(this, fault)
    this.#afterSaving(fault, () => this.#sink.fail(fault))
  }

  /** The connection is done with the request: it has sent the whole reply, or the client has gone. */
  close(): void {
    if (this.#closed) return
    this.#closed = true
    this.#dismissClient()
    if (!this.lifecycle.ended && !this.#isBackground) {
      this.#end('aborted')
      this.#afterSaving(CANCELLED, drop)
    }
    this.#releaseIfDone()
  }

  #enqueue(body: Uint8Array, stored?: StoredResponse[]): void {
    const { key, seat, home, intent } = this
    const job = { route: intent.route, wire: intent.wire, body, key, seat, model: home.model, cacheSalt: '' }
    this.#job = { job: stored === undefined ? job : { ...job, stored }, done: (result) => this.#afterIngress(result) }
    home.stages.ingress.add(this.#job)
  }

  async #enqueueWithResponses(body: Uint8Array, ids: readonly string[]): Promise<void> {
    const stored = await (this.intent.recorder ?? this.home.createRecorder()).recall(ids)
    const bytes = stored.reduce((sum, { input, response }) => sum + input.length + response.length, body.length)
    if (this.holdBody(bytes)) this.#enqueue(body, stored)
  }

  #afterIngress(result: IngressResult): void {
    this.#job = undefined
    if (this.lifecycle.ended) return this.#releaseIfDone()
    if (result.type === 'fault') return this.fail(result.fault)
    if (result.type === 'needs-responses') {
      return void this.#enqueueWithResponses(result.body, result.ids).catch((error) => this.fail(faultOf(error)))
    }
    if (!this.#hold(result.type === 'answer' ? result.bytes.length : result.heldBytes)) return
    if (result.type === 'answer' || result.grammar === undefined) return this.#begin(result)
    // The reply has no head yet, so a grammar that does not compile is still an HTTP status.
    this.#grammarUser = {
      order: result.grammar,
      onReady: (masks) => this.#begin(result, masks),
      onFault: (fault) => this.interrupt(fault),
    }
    this.home.stages.grammars.claim(this.#grammarUser)
  }

  #begin(result: Accepted, masks?: MaskMemory): void {
    if (this.lifecycle.ended) return
    if (masks !== undefined && !this.#hold(this.heldBytes + masks.words.byteLength)) return
    // Asked before the reply has a head, so that a stream gets a status too.
    const outage = result.type === 'generate' ? this.home.outage() : undefined
    if (outage !== undefined) return this.fail(outage)
    const { head } = result
    const record = result.type === 'generate' ? result.record : undefined
    if (record !== undefined && !this.#openRecord(record)) return
    this.#sink.accept(head)
    // A sink may close its request from within any of its methods.
    if (this.lifecycle.ended) return
    if (result.type === 'answer') return this.#complete(result.bytes)
    this.lifecycle.moveTo('queued')
    // The shard needs no waking: it reads its mail before any frame, and this mail is there before the first.
    this.shard.post(result.reply)
    const { scheduler } = this.home.stages
    scheduler.post(result.submission, masks && { masks })
    scheduler.wake()
    this.#isBackground = record?.background ?? false
    if (result.receipt !== undefined) this.#dismissClient().end(result.receipt)
  }

  #openRecord(record: ResponseRecord): boolean {
    const recorder = this.intent.recorder ?? this.home.createRecorder()
    const refusal = recorder.open(record, (fault) => this.fail(fault))
    if (refusal === undefined) this.#recorder = recorder
    else this.fail(refusal)
    return refusal === undefined
  }

  /** A client may ask for a response as soon as it has seen its end, so the end waits until the store has it. */
  #afterSaving(outcome: Uint8Array | Fault, tellClient: () => void): void {
    if (this.#recorder === undefined) return tellClient()
    const onFailure = (error: unknown): void => {
      this.home.noteFault(this, faultOf(error))
      this.#sink.fail(faultOf(error))
    }
    void this.#recorder
      .save(outcome)
      .then(tellClient, onFailure)
      .finally(() => {
        this.#recorder = undefined
        this.#releaseIfDone()
      })
  }

  /** Gives the sink, which hears no more from here. What goes on does so at the engine's pace. */
  #dismissClient(): ReplySink {
    const sink = this.#sink
    this.#sink = NOBODY
    this.#stream = undefined
    if (this.#isBackground) this.setCredit(1)
    return sink
  }

  #releaseIfDone(): void {
    if (this.#released || !this.#closed || this.#job !== undefined || this.#recorder !== undefined) return
    this.#released = true
    this.home.release(this)
  }

  #hold(bytes: number): boolean {
    const refusal = this.home.charge(this.heldBytes, bytes)
    if (refusal === undefined) this.heldBytes = bytes
    else this.fail(refusal)
    return refusal === undefined
  }

  #complete(bytes: Uint8Array): void {
    this.#end('completed')
    if (this.#recorder === undefined) return this.#sink.end(bytes)
    const owned = new Uint8Array(bytes)
    // Without a final Response, it is one that nobody keeps.
    this.#afterSaving(this.#finalResponse ?? CANCELLED, () => this.#sink.end(owned))
  }

  #end(outcome: Outcome): void {
    if (this.generating && outcome !== 'completed') this.#tellShard('close')
    this.#leaveBoard()
    this.#stream = undefined
    this.lifecycle.moveTo(outcome)
    if (this.#grammarUser !== undefined) this.home.stages.grammars.release(this.#grammarUser)
    if (this.#job !== undefined && this.home.stages.ingress.withdraw(this.#job)) this.#job = undefined
  }

  #leaveBoard(): void {
    if (!this.#onBoard) return
    this.#onBoard = false
    this.home.stages.board.remove(this.seat)
    // A sequence that is paused, or waits in the queue, gives the scheduler no other reason to look.
    if (this.generating) this.home.stages.scheduler.wake()
  }

  #tellShard(type: 'close' | 'interrupt'): void {
    this.shard.post(pack({ type, key: this.key }))
    this.shard.wake()
  }
}
