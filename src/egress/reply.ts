import { LIMITS } from '../core/limits.js'
import type { ReplySpec } from '../core/messages.js'
import { OutputStatus } from '../core/output-batch.js'
import { End, Note } from '../core/step-frame.js'
import type { Dialect, Ending, Piece } from '../dialects/dialect.js'
import { createDialect } from '../dialects/openai/replies.js'
import { createWire, type Framing, type Wire } from '../dialects/wire.js'

/** Takes a reply's bytes, in order. */
export type Write = (bytes: Uint8Array, status: OutputStatus) => void

/** Why and where a choice's text ended. */
export interface Cut {
  tokens: number
  stopString: string | undefined
  /** What the scheduler said of the step. A stop string within it comes first. */
  end: End
  lastId: number
}

/** Stands for the text while an event is cut in two around it. No later field of an event holds a client's text. */
const TEXT_MARK = '@text@'

/** One request's reply, streamed or whole, as its dialect and wire put it. Both lanes end their choices here. */
export class Reply {
  readonly choiceCount: number
  readonly #dialect: Dialect
  readonly #wire: Wire
  /** The choices of a reply that is not streamed. */
  readonly #results: (Piece & Partial<Ending>)[] = []
  #unfinished: number
  #completionTokens = 0
  #cachedTokens = 0

  constructor(
    readonly spec: ReplySpec,
    private readonly write: Write,
  ) {
    this.choiceCount = spec.prompts.length * spec.choicesPerPrompt
    this.#unfinished = this.choiceCount
    this.#dialect = createDialect(spec)
    this.#wire = createWire(spec.wire)
  }

  get framing(): Framing {
    return this.#wire.framing
  }

  get finished(): boolean {
    return this.#unfinished === 0
  }

  /** The bytes that a lane sends ahead of the first event. */
  opening(): Uint8Array {
    const events: Uint8Array[] = []
    for (let choice = 0; this.spec.stream && choice < this.choiceCount; choice++) {
      const event = this.#dialect.opening(choice)
      if (event !== undefined) events.push(this.#wire.event(event))
    }
    return Buffer.concat(events)
  }

  /** The bytes before and after the text in each of a choice's plain events. */
  template(choice: number): [before: Uint8Array, after: Uint8Array] {
    return this.#wire.cutAround(this.#dialect.event(choice, { text: TEXT_MARK }), TEXT_MARK)
  }

  note(choice: number, kind: Note, words: Uint32Array): void {
    // A prompt counts once, by its first choice: the others also find in the cache what that one computed.
    if (kind === Note.cachedTokens && choice % this.spec.choicesPerPrompt === 0) this.#cachedTokens += words[0]!
  }

  add(choice: number, piece: Piece): void {
    if (!this.spec.stream) this.#gather(choice, piece)
    else if (piece.text !== '' || piece.ids?.length) this.#send(choice, piece)
  }

  finish(choice: number, piece: Piece, cut: Cut): void {
    const ending = this.#endingOf(cut)
    if (this.spec.stream) this.#send(choice, piece, ending)
    else Object.assign(this.#gather(choice, piece), ending)
    this.#completionTokens += cut.tokens
    if (--this.#unfinished === 0) this.#conclude()
  }

  #endingOf({ stopString, end, lastId }: Cut): Ending {
    if (stopString !== undefined) return { finishReason: 'stop', stopReason: stopString }
    if (end === End.length) return { finishReason: 'length', stopReason: null }
    return { finishReason: 'stop', stopReason: this.spec.stopReasons.find(([id]) => id === lastId)?.[1] ?? null }
  }

  #gather(choice: number, { text, ids }: Piece): Piece {
    this.#results[choice] ??= { text: '', ids: ids && [] }
    const result = this.#results[choice]
    result.text += text
    for (const id of ids ?? []) result.ids?.push(id)
    return result
  }

  #send(choice: number, piece: Piece, ending?: Ending): void {
    const bytes = this.#wire.event(this.#dialect.event(choice, piece, ending))
    const halves = bytes.length > LIMITS.eventBytes ? halve(piece) : undefined
    if (halves === undefined) {
      this.write(bytes, OutputStatus.more)
    } else {
      this.#send(choice, halves[0])
      this.#send(choice, halves[1], ending)
    }
  }

  #conclude(): void {
    const { stream, includeUsage, prompts } = this.spec
    const promptTokens = prompts.reduce((sum, prompt) => sum + prompt.length, 0)
    const usage = { promptTokens, cachedTokens: this.#cachedTokens, completionTokens: this.#completionTokens }
    if (stream && includeUsage) this.write(this.#wire.event(this.#dialect.usageEvent(usage)), OutputStatus.more)
    const whole = stream ? undefined : this.#dialect.whole(this.#results as (Piece & Ending)[], usage)
    this.write(this.#wire.done(whole), OutputStatus.done)
  }
}

/** Cuts a piece in two, never inside a character. One too small for its size to be at fault stays whole. */
function halve({ text, ids }: Piece): [Piece, Piece] | undefined {
  if (text.length + (ids?.length ?? 0) < 64) return undefined
  const middle = text.length >> 1
  const at = (text.codePointAt(middle - 1) ?? 0) > 0xffff ? middle + 1 : middle
  const idsAt = (ids?.length ?? 0) >> 1
  return [
    { text: text.slice(0, at), ids: ids?.slice(0, idsAt) },
    { text: text.slice(at), ids: ids?.slice(idsAt) },
  ]
}
