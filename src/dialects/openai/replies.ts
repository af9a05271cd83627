// OpenAI's chat and completions replies, with vLLM's `stop_reason` and token ids.
// A field whose value is undefined is left out on the wire.
import type { ReplySpec } from '../../core/messages.js'
import { labelOf } from '../../core/request-key.js'
import type { Dialect, Ending, Piece, Usage } from '../dialect.js'

const usageOf = ({ promptTokens, cachedTokens, completionTokens }: Usage): object => ({
  prompt_tokens: promptTokens,
  completion_tokens: completionTokens,
  total_tokens: promptTokens + completionTokens,
  prompt_tokens_details: { cached_tokens: cachedTokens },
})

abstract class OpenAiDialect {
  readonly #id: string
  /** Once usage is asked for, OpenAI gives every chunk the field. */
  protected readonly usageOfChunk: null | undefined

  constructor(
    protected readonly spec: ReplySpec,
    idPrefix: string,
  ) {
    this.#id = `${idPrefix}-${labelOf(spec.key)}`
    this.usageOfChunk = spec.includeUsage ? null : undefined
  }

  protected envelope(
    object: string,
    choices: object[],
    usage: object | null | undefined,
    promptIds?: number[],
  ): object {
    const { created, model, fingerprint } = this.spec
    const id = this.#id
    return { id, object, created, model, system_fingerprint: fingerprint, choices, usage, prompt_token_ids: promptIds }
  }

  protected promptIdsOf(choice: number): number[] | undefined {
    const { returnTokenIds, prompts, choicesPerPrompt } = this.spec
    return returnTokenIds ? Array.from(prompts[Math.floor(choice / choicesPerPrompt)]!.ids) : undefined
  }
}

function choiceOf(index: number, content: object, ids?: number[], ending?: Ending): object {
  return {
    index,
    ...content,
    token_ids: ids,
    logprobs: null,
    finish_reason: ending?.finishReason ?? null,
    stop_reason: ending?.stopReason,
  }
}

class ChatDialect extends OpenAiDialect implements Dialect {
  opening(choice: number): object {
    const choices = [choiceOf(choice, { delta: { role: 'assistant', content: '' } })]
    const promptIds = choice === 0 ? this.promptIdsOf(0) : undefined
    return this.envelope('chat.completion.chunk', choices, this.usageOfChunk, promptIds)
  }

  event(choice: number, { text, ids }: Piece, ending?: Ending): object {
    const choices = [choiceOf(choice, { delta: text === '' ? {} : { content: text } }, ids, ending)]
    return this.envelope('chat.completion.chunk', choices, this.usageOfChunk)
  }

  usageEvent(usage: Usage): object {
    return this.envelope('chat.completion.chunk', [], usageOf(usage))
  }

  whole(results: readonly (Piece & Ending)[], usage: Usage): object {
    const choices = results.map((result, index) =>
      choiceOf(index, { message: { role: 'assistant', content: result.text, refusal: null } }, result.ids, result),
    )
    return this.envelope('chat.completion', choices, usageOf(usage), this.promptIdsOf(0))
  }
}

class CompletionsDialect extends OpenAiDialect implements Dialect {
  opening(choice: number): object | undefined {
    if (!this.spec.returnTokenIds) return undefined
    const content = { text: '', prompt_token_ids: this.promptIdsOf(choice) }
    return this.envelope('text_completion', [choiceOf(choice, content, [])], this.usageOfChunk)
  }

  event(choice: number, { text, ids }: Piece, ending?: Ending): object {
    return this.envelope('text_completion', [choiceOf(choice, { text }, ids, ending)], this.usageOfChunk)
  }

  usageEvent(usage: Usage): object {
    return this.envelope('text_completion', [], usageOf(usage))
  }

  whole(results: readonly (Piece & Ending)[], usage: Usage): object {
    const choices = results.map((result, index) =>
      choiceOf(index, { text: result.text, prompt_token_ids: this.promptIdsOf(index) }, result.ids, result),
    )
    return this.envelope('text_completion', choices, usageOf(usage))
  }
}

export const createDialect = (spec: ReplySpec): Dialect =>
  spec.dialect === 'chat' ? new ChatDialect(spec, 'chatcmpl') : new CompletionsDialect(spec, 'cmpl')
