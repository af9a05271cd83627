import type { ReplySpec, ShardReport } from '../core/messages.js'
import { writeBatch } from '../core/output-batch.js'
import type { RequestKey } from '../core/request-key.js'
import { End, type FrameMemory, readFrame, readNotes, type VisitNote, type VisitRow } from '../core/step-frame.js'
import { hasBlocks } from '../dialects/create-dialect.js'
import { StopAutomaton } from '../tokenizer/stop-automaton.js'
import type { Vocabulary } from '../tokenizer/token-decoder.js'
import { BlockReply } from './block-reply.js'
import type { Choice } from './choice.js'
import { ChoiceOutput } from './choice-output.js'
import { ChoicesReply } from './choices-reply.js'
import type { Lane, OnChoiceStopped } from './lane.js'
import { ParsedChoice } from './parsed-choice.js'
import type { Reply } from './reply.js'
import { RowWriter } from './row-writer.js'

interface OpenRequest {
  reply: Reply
  choices: Choice[]
  row: RowWriter
}

/** The lane in TypeScript, which serves every request that the fast lane cannot. */
export class GeneralLane implements Lane {
  readonly #requests = new Map<RequestKey, OpenRequest>()
  /** The rows that have output for the next batch. */
  readonly #written: RowWriter[] = []
  readonly #records: ShardReport['records'] = []

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly onChoiceStopped: OnChoiceStopped,
  ) {}

  get openCount(): number {
    return this.#requests.size
  }

  open(spec: ReplySpec): void {
    const { vocabulary } = this
    const { seat, parsing } = spec
    const { stops, includeStop, minTokens } = spec.rules
    const rules = { automaton: stops.length > 0 ? new StopAutomaton(stops) : undefined, includeStop, minTokens }
    const row = new RowWriter(seat, this.#written, () => reply.opening())
    const reply: Reply = hasBlocks(spec)
      ? new BlockReply(spec, vocabulary, row, (bytes) => void this.#records.push({ seat, bytes }))
      : new ChoicesReply(spec, vocabulary, row)
    const choices = Array.from({ length: reply.choiceCount }, (_, index) =>
      parsing ? new ParsedChoice(reply, index, vocabulary, rules) : new ChoiceOutput(reply, index, vocabulary, rules),
    )
    this.#requests.set(spec.key, { reply, choices, row })
  }

  step(frames: FrameMemory, at: number): void {
    if (this.#requests.size === 0) return
    readNotes(frames, at, this.#note)
    readFrame(frames, at, this.#requests, this.#advance)
  }

  interrupt(key: RequestKey): void {
    const request = this.#requests.get(key)
    if (request === undefined) return
    for (const choice of request.choices) choice.interrupt()
    request.row.interrupt()
    this.close(key)
  }

  close(key: RequestKey): void {
    this.#requests.delete(key)
  }

  takeBatch(): ArrayBuffer | undefined {
    return this.#written.length === 0 ? undefined : writeBatch(this.#written.splice(0).map((row) => row.take()))
  }

  /** The records of the replies that have ended since the last call. */
  takeRecords(): ShardReport['records'] {
    return this.#records.splice(0)
  }

  readonly #note: VisitNote = (key, choice, kind, words) => {
    const request = this.#requests.get(key)
    request?.reply.note(choice, kind, words)
    request?.choices[choice]?.note(kind, words)
  }

  readonly #advance: VisitRow = (key, index, ids, end) => {
    const { reply, choices } = this.#requests.get(key)!
    const choice = choices[index]!
    // The engine may have run past a stop string, and a row may only carry notes.
    if (choice.ended || (ids.length === 0 && end === End.none)) return
    choice.advance(ids, end)
    if (reply.finished) this.close(key)
    else if (choice.ended && end === End.none) this.onChoiceStopped(key, index)
  }
}
