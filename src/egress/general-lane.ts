import type { ReplySpec } from '../core/messages.js'
import { type OutputRow, OutputStatus, writeBatch } from '../core/output-batch.js'
import type { RequestKey } from '../core/request-key.js'
import { End, type FrameMemory, readFrame, readNotes, type VisitNote, type VisitRow } from '../core/step-frame.js'
import { ChoiceText } from '../tokenizer/choice-text.js'
import { StopAutomaton } from '../tokenizer/stop-automaton.js'
import { createTokenDecoder, type Vocabulary } from '../tokenizer/token-decoder.js'
import type { Lane, OnChoiceStopped } from './lane.js'
import { Reply } from './reply.js'

interface OpenRequest {
  reply: Reply
  choices: ChoiceText[]
  opened: boolean
}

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
    const { stops, includeStop, minTokens, skipSpecialTokens } = spec.rules
    const rules = { automaton: stops.length > 0 ? new StopAutomaton(stops) : undefined, includeStop, minTokens }
    const reply: Reply = new Reply(spec, (bytes, status) => this.#write(request, bytes, status))
    const choices = Array.from({ length: reply.choiceCount }, (_, choice) => {
      const prompt = spec.prompts[Math.floor(choice / spec.choicesPerPrompt)]!
      return new ChoiceText(createTokenDecoder(this.vocabulary, prompt.ids, skipSpecialTokens), rules)
    })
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
    const ids = request.reply.spec.returnTokenIds ? [] : undefined
    for (const [choice, text] of request.choices.entries()) request.reply.add(choice, { text: text.finish(), ids })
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

  readonly #note: VisitNote = (key, choice, kind, words) => this.#requests.get(key)?.reply.note(choice, kind, words)

  readonly #advance: VisitRow = (key, index, ids, end) => {
    const { reply, choices } = this.#requests.get(key)!
    const choice = choices[index]!
    // The engine may have run past a stop string.
    if (choice.ended) return
    let text = ''
    let taken = 0
    while (taken < ids.length && !choice.ended) {
      const id = ids[taken++]!
      text += end === End.stopId && taken === ids.length ? choice.pushStopId(id) : choice.push(id)
    }
    if (end === End.length) text += choice.finish()
    const piece = { text, ids: reply.spec.returnTokenIds ? Array.from(ids.subarray(0, taken)) : undefined }
    if (!choice.ended) return reply.add(index, piece)
    reply.finish(index, piece, { tokens: choice.tokens, stopString: choice.stop, end, lastId: ids.at(-1)! })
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
