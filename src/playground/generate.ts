import { type Client, type GenerationOptions, type Message, RequestError, type Usage } from '../client/client.js'

export interface Piece {
  content: string
  reasoning: string
  tokens: number
  finishReason: string | undefined
  usage: Usage | undefined
}

/** A completion's own default is too short to show anything. */
const PLAIN_MAX_TOKENS = 128

export const lacksChatTemplate = (error: unknown): boolean =>
  error instanceof RequestError && error.param === 'messages' && / has no .*chat template/.test(error.message)

/** Answers a conversation, or continues a text. */
export async function* generate(
  client: Client,
  input: Message[] | string,
  options: GenerationOptions,
  signal: AbortSignal,
): AsyncGenerator<Piece> {
  // A chunk may hold any number of tokens, so only their ids count them while the reply runs.
  const body = { ...options, return_token_ids: true, stream_options: { include_usage: true } }
  const chunks =
    typeof input === 'string'
      ? client.stream('/v1/completions', { max_tokens: PLAIN_MAX_TOKENS, ...body, prompt: input }, { signal })
      : client.stream('/v1/chat/completions', { ...body, messages: input }, { signal })
  for await (const { choices, usage } of chunks) {
    const [choice] = choices
    const delta = choice && ('delta' in choice ? choice.delta : { content: choice.text })
    yield {
      content: delta?.content ?? '',
      reasoning: delta?.reasoning_content ?? delta?.reasoning ?? '',
      tokens: choice?.token_ids?.length ?? 0,
      finishReason: choice?.finish_reason ?? undefined,
      usage: usage ?? undefined,
    }
  }
}
