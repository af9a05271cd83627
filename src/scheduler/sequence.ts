import type { Submission } from '../core/messages.js'
import type { Seat } from '../core/request-board.js'
import { mix64, type RequestKey } from '../core/request-key.js'
import { End } from '../core/step-frame.js'
import type { SequenceSpec } from '../engines/engine.js'

/** One choice of a request, from the queue to its last token. */
export class Sequence {
  readonly key: RequestKey
  readonly seat: Seat
  readonly spec: SequenceSpec
  /** The engine's, once it has started the sequence. */
  state: unknown
  ended = false
  #generated = 0

  constructor(
    request: Submission,
    readonly choice: number,
    readonly shard: number,
  ) {
    const { prompts, choicesPerPrompt, sampling, stopIds, minTokens, ignoreEos, cacheSalt } = request
    const { ids, maxTokens } = prompts[Math.floor(choice / choicesPerPrompt)]!
    // The seed does not depend on the prompt's place in a list, so a prompt gives the same text in a list as alone.
    const seed = mix64(mix64(sampling.seed) + BigInt(choice % choicesPerPrompt))
    this.key = request.key
    this.seat = request.seat
    this.spec = { prompt: ids, maxTokens, sampling: { ...sampling, seed }, stopIds, minTokens, ignoreEos, cacheSalt }
  }

  /** Counts a token, and says whether it ends the sequence. */
  accept(id: number): End {
    const { stopIds, minTokens, maxTokens } = this.spec
    const count = ++this.#generated
    const end = count > minTokens && stopIds.includes(id) ? End.stopId : count === maxTokens ? End.length : End.none
    this.ended = end !== End.none
    return end
  }
}
