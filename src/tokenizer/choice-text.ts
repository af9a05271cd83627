import type { StopAutomaton, StopState } from './stop-automaton.js'
import type { TokenDecoder } from './token-decoder.js'

export interface StopRules {
  /** Undefined when there are no stop strings. */
  automaton: StopAutomaton | undefined
  includeStop: boolean
  /** A stop that completes within this many tokens is ignored. */
  minTokens: number
}

/** One choice's ids as text: decides what may be shown now, and where the text ends. native/egress has its twin. */
export class ChoiceText {
  /** Through the token that ended the text. */
  tokens = 0
  ended = false
  /** The stop string that ended it. */
  stop: string | undefined
  /** What the last token decoded to, before stops applied. */
  lastDecoded = ''
  #held = ''
  #state: StopState | undefined

  constructor(
    private readonly decoder: TokenDecoder,
    private readonly rules: StopRules,
  ) {}

  /** Returns the text that this token releases. */
  push(id: number): string {
    this.tokens++
    const piece = this.decoder.push(id)
    this.lastDecoded = piece
    const { automaton, includeStop, minTokens } = this.rules
    if (automaton === undefined) return piece
    const text = this.#held + piece
    let state = this.#state ?? automaton.start
    for (let at = 0; at < piece.length; at++) {
      state = automaton.advance(state, piece.charCodeAt(at))
      if (state.stop === undefined || this.tokens <= minTokens) continue
      this.stop = state.stop
      this.ended = true
      return text.slice(0, this.#held.length + at + 1 - (includeStop ? 0 : state.stop.length))
    }
    const ready = text.length - (includeStop ? 0 : state.openLength)
    this.#state = state
    this.#held = text.slice(ready)
    return text.slice(0, ready)
  }

  /** Ends the text with a stop id. */
  pushStopId(id: number): string {
    if (this.rules.includeStop) return this.push(id) + this.finish()
    this.tokens++
    this.lastDecoded = ''
    return this.finish()
  }

  /** Releases all that was held back, unless a stop string has cut it off. */
  finish(): string {
    if (this.ended) return ''
    this.ended = true
    return this.#held + this.decoder.end()
  }
}
