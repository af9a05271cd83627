import type { Endings } from '../core/grammar-spec.js'
import type { MaskExchange } from '../core/mask-exchange.js'
import type { Vocabulary } from './vocabulary.js'
import type { GrammarMatcher } from './xgrammar.js'

/** Follows one choice through its grammar. */
export class ChoiceMatcher {
  #utf8State = 0

  constructor(
    private readonly matcher: GrammarMatcher,
    private readonly vocabulary: Vocabulary,
    private readonly endings: Endings,
  ) {}

  /** Writes the mask that is owed. False when the text is incomplete, and no token can continue it. */
  async answer(exchange: MaskExchange): Promise<boolean> {
    const { matcher, vocabulary, endings } = this
    const { mask, length, lastToken } = exchange
    if (length > 0) {
      if (!matcher.acceptToken(lastToken)) return false
      this.#utf8State = vocabulary.stateAfter(this.#utf8State, lastToken)
    }
    const allowed = await matcher.getNextTokenBitmask()
    const wellFormed = vocabulary.maskIn(this.#utf8State)
    for (let at = 0; at < mask.length; at++) mask[at] = allowed[at]! & wellFormed[at]!
    for (const id of endings.eosIds) mask[id >> 5]! &= ~(1 << id)
    const canGoOn = mask.some((word) => word !== 0)
    // The library's one stop token is the id after the vocabulary's last.
    const stop = vocabulary.tokens.length
    const isComplete = (allowed[stop >> 5]! & (1 << stop)) !== 0
    if (!canGoOn && !isComplete) return false
    const mayEnd = isComplete && (!canGoOn || (!endings.ignoreEos && length >= endings.minTokens))
    if (mayEnd) {
      for (const id of endings.eosIds) mask[id >> 5]! |= 1 << id
      for (const id of endings.stopIds) if (!vocabulary.isText(id)) mask[id >> 5]! |= 1 << id
    }
    exchange.answer(mayEnd)
    return true
  }

  dispose(): void {
    this.matcher.dispose()
  }
}
