import type { FrameRing } from '../core/frame-ring.js'
import type { Receiver } from '../core/mailbox.js'
import type { ShardMessage, ShardReport } from '../core/messages.js'
import type { RequestKey } from '../core/request-key.js'
import type { Vocabulary } from '../tokenizer/token-decoder.js'
import { FastLane } from './fast-lane.js'
import { GeneralLane } from './general-lane.js'
import type { Lane, OnChoiceStopped } from './lane.js'

export interface ShardParts {
  vocabulary: Vocabulary
  mail: Receiver<ShardMessage>
  ring: FrameRing
  report: (report: ShardReport, transfer: ArrayBuffer[]) => void
}

/** Turns the step frames of its share of the requests into bytes. It alone owns their state. */
export class Shard {
  readonly #general: GeneralLane
  readonly #fast: FastLane | undefined
  readonly #lanes: Lane[]
  #endedChoices: ShardReport['endedChoices'] = []
  #interrupts: RequestKey[] = []

  constructor(private readonly parts: ShardParts) {
    const { vocabulary } = parts
    const onChoiceStopped: OnChoiceStopped = (key, choice) => void this.#endedChoices.push({ key, choice })
    this.#general = new GeneralLane(vocabulary, onChoiceStopped)
    this.#fast = vocabulary.table && FastLane.create(vocabulary.table, onChoiceStopped)
    this.#lanes = this.#fast ? [this.#fast, this.#general] : [this.#general]
  }

  get openCount(): number {
    return this.#lanes.reduce((sum, lane) => sum + lane.openCount, 0)
  }

  /** Handles all that has come. Returns the milliseconds to sleep unless woken. */
  turn(): number {
    const { ring } = this.parts
    this.#readMail()
    if (!ring.mayReport(this.#interrupts.length > 0)) return Number.POSITIVE_INFINITY
    // A request's mail is posted before its frames, and its last frames before its interrupt. So frames are counted
    // between two readings of the mail, and an interrupt from the second reading waits for the next turn.
    const interrupts = this.#interrupts.splice(0)
    const frames = ring.unreadFrames
    this.#readMail()
    ring.read(frames, this.#step)
    for (const key of interrupts) for (const lane of this.#lanes) lane.interrupt(key)
    this.#report()
    return this.#interrupts.length > 0 ? 0 : Number.POSITIVE_INFINITY
  }

  readonly #step = (at: number): void => {
    for (const lane of this.#lanes) lane.step(this.parts.ring.frames, at)
  }

  #readMail(): void {
    for (let message = this.parts.mail.take(); message !== undefined; message = this.parts.mail.take()) {
      if (message.type === 'open') (this.#fast && FastLane.serves(message) ? this.#fast : this.#general).open(message)
      else if (message.type === 'interrupt') this.#interrupts.push(message.key)
      else for (const lane of this.#lanes) lane.close(message.key)
    }
  }

  #report(): void {
    const batches = this.#lanes.flatMap((lane) => lane.takeBatch() ?? [])
    if (batches.length === 0 && this.#endedChoices.length === 0) return
    this.parts.ring.markOutputSent()
    this.parts.report({ batches, endedChoices: this.#endedChoices, records: this.#general.takeRecords() }, batches)
    this.#endedChoices = []
  }
}
