// The bodies and replies of the routes that a WebSocket carries. docs/api.md has every field.

export interface Message {
  role: string
  content?: string | readonly { type: 'text'; text: string }[] | null
  [field: string]: unknown
}

export interface GenerationOptions {
  model?: string
  max_tokens?: number
  n?: number
  temperature?: number
  top_p?: number
  top_k?: number
  seed?: number
  stop?: string | readonly string[]
  stream_options?: { include_usage?: boolean }
  [field: string]: unknown
}

export interface Usage {
  prompt_tokens: number
  completion_tokens: number
  total_tokens: number
  prompt_tokens_details: { cached_tokens: number }
}

export interface Generated<Content> {
  id: string
  model: string
  created: number
  choices: (Content & {
    index: number
    finish_reason: string | null
    stop_reason?: string | number | null
    token_ids?: number[]
  })[]
  usage?: Usage | null
}

export interface Routes {
  '/v1/chat/completions': {
    body: GenerationOptions & { messages: readonly Message[] }
    reply: Generated<{ message: { role: 'assistant'; content: string | null } }>
    chunk: Generated<{ delta: { role?: 'assistant'; content?: string | null } }>
  }
  '/v1/completions': {
    body: GenerationOptions & { prompt: string | readonly number[] | readonly (string | readonly number[])[] }
    reply: Generated<{ text: string }>
    chunk: Generated<{ text: string }>
  }
  '/tokenize': {
    body: ({ prompt: string } | { messages: readonly Message[] }) & Record<string, unknown>
    reply: { tokens: number[]; count: number; max_model_len: number }
  }
  '/detokenize': {
    body: { tokens: readonly number[]; skip_special_tokens?: boolean }
    reply: { prompt: string }
  }
}

export type StreamingPath = '/v1/chat/completions' | '/v1/completions'
