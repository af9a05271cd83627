import type { ReplySpec } from '../core/messages.js'
import { type OutputRow, OutputStatus, writeBatch } from '../core/output-batch.js'
import type { RequestKey } from '../core/request-key.js'
import { End, type FrameMemory, readFrame, readNotes, type VisitNote, type VisitRow } from '../core/step-frame.js'
import { StopAutomaton } from '../tokenizer/stop-automaton.js'
import type { Vocabulary } from '../tokenizer/token-decoder.js'
import { ChoiceOutput } from './choice-output.js'
import type { Lane, OnChoiceStopped } from './lane.js'
import { Reply } from './reply.js'

interface OpenRequest {
  reply: Reply
  choices: ChoiceOutput[]
  opened: boolean
}

const NO_IDS = new Uint32Array(0)

/** The lane in TypeScript, which serves every request that the fast lane cannot. */
export class GeneralLane implements Lane {
  readonly #requests = new Map<RequestKey, OpenRequest>()
  readonly #output = new Map<OpenRequest, OutputRow>()

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly onChoiceStopped: OnChoiceStopped,
  ) {}

  get openCount(): number {
    return this.#requests.size
  }

  open(spec: ReplySpec): void {
    const { stops, includeStop, minTokens } = spec.rules
    const rules = { automaton: stops.length > 0 ? new StopAutomaton(stops) : undefined, includeStop, minTokens }
    const reply: Reply = new Reply(spec, this.vocabulary, (bytes, status) => this.#write(request, bytes, status))
    const choices = Array.from(
      { length: reply.choiceCount },
      (_, index) => new ChoiceOutput(reply, index, this.vocabulary, rules),
    )
    const request: OpenRequest = { reply, choices, opened: false }
    this.#requests.set(spec.key, request)
  }

  step(frames: FrameMemory, at: number): void {
    if (this.#requests.size === 0) return
    readNotes(frames, at, this.#note)
    readFrame(frames, at, this.#requests, this.#advance)
  }

  interrupt(key: RequestKey): void {
    const request = this.#requests.get(key)
    if (request === undefined) return
    for (const [index, choice] of request.choices.entries())
      request.reply.add(index, choice.advance(NO_IDS, End.length))
    this.#rowOf(request).status = OutputStatus.interrupted
    this.close(key)
  }

  close(key: RequestKey): void {
    this.#requests.delete(key)
  }

  takeBatch(): ArrayBuffer | undefined {
    if (this.#output.size === 0) return undefined
    const batch = writeBatch([...this.#output.values()])
    this.#output.clear()
    return batch
  }

  readonly #note: VisitNote = (key, choice, kind, words) => {
    const request = this.#requests.get(key)
    request?.reply.note(choice, kind, words)
    request?.choices[choice]?.note(kind, words)
  }

  readonly #advance: VisitRow = (key, index, ids, end) => {
    const { reply, choices } = this.#requests.get(key)!
    const choice = choices[index]!
    const { text } = choice
    // The engine may have run past a stop string, and a row may only carry notes.
    if (text.ended || (ids.length === 0 && end === End.none)) return
    const prompt = choice.takePrompt()
    if (prompt !== undefined) reply.add(index, prompt)
    const piece = choice.advance(ids, end)
    if (!text.ended) return reply.add(index, piece)
    reply.finish(index, piece, { tokens: text.tokens, stopString: text.stop, end, lastId: ids.at(-1) })
    if (reply.finished) this.close(key)
    else if (end === End.none) this.onChoiceStopped(key, index)
  }

  #write(request: OpenRequest, bytes: Uint8Array, status: OutputStatus): void {
    const row = this.#rowOf(request)
    if (!request.opened) row.parts.push(request.reply.opening())
    request.opened = true
    row.parts.push(bytes)
    row.status = status
  }

  #rowOf(request: OpenRequest): OutputRow {
    const row = this.#output.get(request) ?? { seat: request.reply.spec.seat, parts: [], status: OutputStatus.more }
    this.#output.set(request, row)
    return row
  }
}
