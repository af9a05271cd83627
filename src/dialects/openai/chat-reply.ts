import type { Dialect, Ending, Piece, Usage } from '../dialect.js'
import { chatLogprobs } from './logprobs.js'
import { OpenAiDialect, usageOf } from './replies.js'

const CHUNK = 'chat.completion.chunk'

export class ChatDialect extends OpenAiDialect implements Dialect {
  readonly promptPerChoice = false
  readonly echoesLogprobs = false
  protected readonly idPrefix = 'chatcmpl'
  protected readonly logprobsOf = chatLogprobs

  opening(choice: number, piece: Piece): object {
    const choices = [this.choiceOf(choice, { delta: { role: 'assistant', content: '' } }, piece)]
    return this.envelope(CHUNK, choices, this.usageOfChunk, this.promptFieldsOf(piece))
  }

  event(choice: number, piece: Piece, ending?: Ending): object {
    const delta = piece.text === '' ? {} : { content: piece.text }
    const choices = [this.choiceOf(choice, { delta }, piece, ending)]
    return this.envelope(CHUNK, choices, this.usageOfChunk, this.promptFieldsOf(piece))
  }

  usageEvent(usage: Usage): object {
    return this.envelope(CHUNK, [], usageOf(usage))
  }

  whole(results: readonly (Piece & Ending)[], usage: Usage): object {
    const choices = results.map((result, index) =>
      this.choiceOf(index, { message: { role: 'assistant', content: result.text, refusal: null } }, result, result),
    )
    return this.envelope('chat.completion', choices, usageOf(usage), this.promptFieldsOf(results[0]!))
  }
}
