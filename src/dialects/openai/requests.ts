// The bodies that the OpenAI and vLLM routes take.
import { z } from 'zod'
import { LIMITS } from '../../core/limits.js'
import type { Unsupported } from '../request-schema.js'
import { flag, idList, integer, jsonObject, number, objectList, prompt, stop, text } from './fields.js'

const generation = z.object({
  model: text.optional(),
  max_tokens: integer(1).optional(),
  max_completion_tokens: integer(1).optional(),
  min_tokens: integer(0).default(0),
  n: integer(1, LIMITS.choicesPerPrompt).default(1),
  temperature: number(0, 100).default(1),
  top_p: number(0, 1).default(1),
  top_k: integer(-1).default(0),
  seed: z.custom<number>(Number.isInteger, 'must be an integer').optional(),
  stop: stop.optional(),
  stop_token_ids: idList.optional(),
  ignore_eos: flag.default(false),
  include_stop_str_in_output: flag.default(false),
  skip_special_tokens: flag.default(true),
  return_token_ids: flag.default(false),
  stream: flag.default(false),
  stream_options: z.object({ include_usage: flag.nullish() }, 'must be an object').optional(),
})

const conversation = z.object({
  messages: objectList,
  tools: objectList.optional(),
  add_generation_prompt: flag.optional(),
  continue_final_message: flag.optional(),
  chat_template_kwargs: jsonObject.optional(),
})

const CONVERSATION_UNSUPPORTED: Record<string, Unsupported> = {
  chat_template: { advice: 'Start the server with --chat-template.' },
  documents: { neutral: [[]], advice: 'Pass them in chat_template_kwargs, if the template reads them.' },
}

const GENERATION_UNSUPPORTED: Record<string, Unsupported> = {
  frequency_penalty: { neutral: [0] },
  presence_penalty: { neutral: [0] },
  repetition_penalty: { neutral: [1] },
  length_penalty: { neutral: [1] },
  min_p: { neutral: [0] },
  logit_bias: { neutral: [{}] },
  logprobs: { neutral: [false] },
  top_logprobs: { neutral: [0] },
  prompt_logprobs: {},
  echo: { neutral: [false] },
  best_of: { neutral: [1] },
  use_beam_search: { neutral: [false] },
  response_format: { neutral: [{ type: 'text' }] },
  structured_outputs: { neutral: [{}] },
  guided_json: {},
  guided_regex: {},
  guided_choice: {},
  guided_grammar: {},
  allowed_token_ids: {},
  bad_words: { neutral: [[]] },
  truncate_prompt_tokens: {},
}

const HINTS = [
  'user',
  'safety_identifier',
  'service_tier',
  'metadata',
  'store',
  'prediction',
  'prompt_cache_key',
  'prompt_cache_retention',
  'cache_salt',
  // These two shape only logprobs and tool calls, which are refused by their own fields.
  'return_tokens_as_token_ids',
  'parallel_tool_calls',
]

export const completionsRequest = {
  fields: generation.extend({ prompt, add_special_tokens: flag.default(true) }),
  unsupported: { ...GENERATION_UNSUPPORTED, suffix: { neutral: [''] }, prompt_embeds: {} },
  hints: HINTS,
}

export const chatRequest = {
  fields: generation.extend({
    ...conversation.shape,
    tool_choice: z.enum(['none', 'auto'], 'must be "none" or "auto", as replies are not parsed for calls').optional(),
  }),
  unsupported: {
    ...GENERATION_UNSUPPORTED,
    ...CONVERSATION_UNSUPPORTED,
    add_special_tokens: { neutral: [false] },
    functions: { neutral: [[]] },
    function_call: { neutral: ['none'] },
    modalities: { neutral: [['text']] },
    audio: {},
    web_search_options: {},
    reasoning_effort: { advice: 'Pass it in chat_template_kwargs, if the template reads it.' },
    verbosity: { neutral: ['medium'] },
  },
  hints: HINTS,
}

export const tokenizeRequest = {
  fields: conversation.partial().extend({
    model: text.optional(),
    prompt: prompt.optional(),
    add_special_tokens: flag.optional(),
  }),
  unsupported: { ...CONVERSATION_UNSUPPORTED, return_token_strs: { neutral: [false] } },
  hints: HINTS,
}

export const detokenizeRequest = {
  fields: z.object({ model: text.optional(), tokens: idList, skip_special_tokens: flag.default(false) }),
  unsupported: {},
  hints: HINTS,
}

export type GenerationFields = z.output<typeof generation>
export type ConversationFields = z.output<typeof conversation>
