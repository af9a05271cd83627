import { LIMITS } from '../core/limits.js'
import type { ReplySpec } from '../core/messages.js'
import { OutputStatus } from '../core/output-batch.js'
import { End, Note } from '../core/step-frame.js'
import { createDialect } from '../dialects/create-dialect.js'
import type { Dialect, Ending, Piece } from '../dialects/dialect.js'
import { createWire, type Framing, type Wire } from '../dialects/wire.js'
import { tokenBytesOf, type Vocabulary } from '../tokenizer/token-decoder.js'
import { append, divide, isEmpty } from './pieces.js'

/** Takes a reply's bytes, in order. */
export type Write = (bytes: Uint8Array, status: OutputStatus) => void

/** Why and where a choice's text ended. */
export interface Cut {
  tokens: number
  stopString: string | undefined
  /** What the scheduler said of the step. A stop string within it comes first. */
  end: End
  lastId: number | undefined
}

/** Words one part of a piece as an event. */
type Word = (part: Piece, isFirst: boolean, isLast: boolean) => object | undefined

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
    vocabulary: Vocabulary,
    private readonly write: Write,
  ) {
    this.choiceCount = spec.prompts.length * spec.choicesPerPrompt
    this.#unfinished = this.choiceCount
    this.#dialect = createDialect(spec, (id) => tokenBytesOf(vocabulary, id))
    this.#wire = createWire(spec.wire)
  }

  get framing(): Framing {
    return this.#wire.framing
  }

  get finished(): boolean {
    return this.#unfinished === 0
  }

  get echoesLogprobs(): boolean {
    return this.#dialect.echoesLogprobs
  }

  promptOf(choice: number): ReplySpec['prompts'][number] {
    return this.spec.prompts[Math.floor(choice / this.spec.choicesPerPrompt)]!
  }

  /** Whether this choice carries its prompt's ids and scores. */
  showsPromptWith(choice: number): boolean {
    return choice === 0 || this.#dialect.promptPerChoice
  }

  /** The bytes that a lane sends ahead of the first event. */
  opening(): Uint8Array {
    const events: Uint8Array[] = []
    for (let choice = 0; this.spec.stream && choice < this.choiceCount; choice++) {
      const word: Word = (part, isFirst) =>
        isFirst ? this.#dialect.opening(choice, part) : this.#dialect.event(choice, part)
      events.push(...this.#eventsOf(this.#openingPiece(choice), word))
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
    else if (!isEmpty(piece)) this.#send(choice, piece)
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

  #openingPiece(choice: number): Piece {
    const showsIds = this.spec.returnTokenIds && this.showsPromptWith(choice)
    return { text: '', promptIds: showsIds ? Array.from(this.promptOf(choice).ids) : undefined }
  }

  #gather(choice: number, piece: Piece): Piece {
    this.#results[choice] ??= this.#openingPiece(choice)
    append(this.#results[choice], piece)
    return this.#results[choice]
  }

  #send(choice: number, piece: Piece, ending?: Ending): void {
    const word: Word = (part, _, isLast) => this.#dialect.event(choice, part, isLast ? ending : undefined)
    for (const bytes of this.#eventsOf(piece, word)) this.write(bytes, OutputStatus.more)
  }

  /** As many events as it takes to keep each within the limit. */
  #eventsOf(piece: Piece, word: Word, isFirst = true, isLast = true): Uint8Array[] {
    const event = word(piece, isFirst, isLast)
    if (event === undefined) return []
    const bytes = this.#wire.event(event)
    // Parts are not quite even, and the spare room saves most of them a second cut.
    const parts =
      bytes.length > LIMITS.eventBytes && divide(piece, Math.ceil((1.25 * bytes.length) / LIMITS.eventBytes))
    if (!parts) return [bytes]
    return parts.flatMap((part, at) =>
      this.#eventsOf(part, word, isFirst && at === 0, isLast && at === parts.length - 1),
    )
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
