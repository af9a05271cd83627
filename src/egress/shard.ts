import type { FrameRing } from '../core/frame-ring.js'
import type { Receiver } from '../core/mailbox.js'
import type { ReplySpec, ShardMessage, ShardReport, Tally } from '../core/messages.js'
import type { Vocabulary } from '../tokenizer/token-decoder.js'
import { FastLane } from './fast-lane.js'
import { GeneralLane } from './general-lane.js'
import type { Lane, OnChoiceStopped, OnClosed } from './lane.js'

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
  #tallies: Tally[] = []
  /** Closes wait as interrupts do, so that a tally has every token that was made before its client left. */
  readonly #endings: Exclude<ShardMessage, ReplySpec>[] = []

  constructor(private readonly parts: ShardParts) {
    const { vocabulary } = parts
    const onChoiceStopped: OnChoiceStopped = (key, choice) => void this.#endedChoices.push({ key, choice })
    const onClosed: OnClosed = (tally) => void this.#tallies.push(tally)
    this.#general = new GeneralLane(vocabulary, onChoiceStopped, onClosed)
    this.#fast = vocabulary.table && FastLane.create(vocabulary.table, onChoiceStopped, onClosed)
    this.#lanes = this.#fast ? [this.#fast, this.#general] : [this.#general]
  }

  get openCount(): number {
    return this.#lanes.reduce((sum, lane) => sum + lane.openCount, 0)
  }

  /** Handles all that has come. Returns the milliseconds to sleep unless woken. */
  turn(): number {
    const { ring } = this.parts
    this.#readMail()
    if (!ring.mayReport(this.#endings.length > 0)) return Number.POSITIVE_INFINITY
    // A request's mail is posted before its frames, and its last frames before its interrupt. So frames are counted
    // between two readings of the mail, and an interrupt from the second reading waits for the next turn.
    const endings = this.#endings.splice(0)
    const frames = ring.unreadFrames
    this.#readMail()
    ring.read(frames, this.#step)
    for (const { type, key } of endings) for (const lane of this.#lanes) lane[type](key)
    this.#report()
    return this.#endings.length > 0 ? 0 : Number.POSITIVE_INFINITY
  }

  readonly #step = (at: number): void => {
    for (const lane of this.#lanes) lane.step(this.parts.ring.frames, at)
  }

  #readMail(): void {
    for (let message = this.parts.mail.take(); message !== undefined; message = this.parts.mail.take()) {
      if (message.type === 'open') (this.#fast && FastLane.serves(message) ? this.#fast : this.#general).open(message)
      else this.#endings.push(message)
    }
  }

  #report(): void {
    const batches = this.#lanes.flatMap((lane) => lane.takeBatch() ?? [])
    if (batches.length === 0 && this.#endedChoices.length === 0 && this.#tallies.length === 0) return
    this.parts.ring.markOutputSent()
    this.parts.report(
      { batches, tallies: this.#tallies, endedChoices: this.#endedChoices, records: this.#general.takeRecords() },
      batches,
    )
    this.#endedChoices = []
    this.#tallies = []
  }
}
