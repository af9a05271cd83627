// The bodies that the OpenAI and vLLM routes take.
import * as v from 'valibot'
import { LIMITS } from '../../core/limits.js'
import type { Unsupported } from '../request-schema.js'
import { flag, idList, integer, jsonObject, number, objectList, prompt, stop, text } from './fields.js'

const generation = v.object({
  model: v.optional(text),
  max_tokens: v.optional(integer(1)),
  max_completion_tokens: v.optional(integer(1)),
  min_tokens: v.optional(integer(0), 0),
  n: v.optional(integer(1, LIMITS.choicesPerPrompt), 1),
  temperature: v.optional(number(0, 100), 1),
  top_p: v.optional(number(0, 1), 1),
  top_k: v.optional(integer(-1), 0),
  seed: v.optional(v.custom<number>(Number.isInteger, 'must be an integer')),
  stop: v.optional(stop),
  stop_token_ids: v.optional(idList),
  ignore_eos: v.optional(flag, false),
  include_stop_str_in_output: v.optional(flag, false),
  skip_special_tokens: v.optional(flag, true),
  return_token_ids: v.optional(flag, false),
  cache_salt: v.optional(text, ''),
  stream: v.optional(flag, false),
  stream_options: v.optional(v.object({ include_usage: v.nullish(flag) }, 'must be an object')),
})

const conversation = v.object({
  messages: objectList,
  tools: v.optional(objectList),
  add_generation_prompt: v.optional(flag),
  continue_final_message: v.optional(flag),
  chat_template_kwargs: v.optional(jsonObject),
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
  fields: v.object({ ...generation.entries, prompt, add_special_tokens: v.optional(flag, true) }),
  unsupported: { ...GENERATION_UNSUPPORTED, suffix: { neutral: [''] }, prompt_embeds: {} },
  hints: HINTS,
}

export const chatRequest = {
  fields: v.object({
    ...generation.entries,
    ...conversation.entries,
    tool_choice: v.optional(
      v.picklist(['none', 'auto'], 'must be "none" or "auto", as replies are not parsed for calls'),
    ),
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
  fields: v.object({
    ...v.partial(conversation).entries,
    model: v.optional(text),
    prompt: v.optional(prompt),
    add_special_tokens: v.optional(flag),
  }),
  unsupported: { ...CONVERSATION_UNSUPPORTED, return_token_strs: { neutral: [false] } },
  hints: HINTS,
}

export const detokenizeRequest = {
  fields: v.object({ model: v.optional(text), tokens: idList, skip_special_tokens: v.optional(flag, false) }),
  unsupported: {},
  hints: HINTS,
}

export type GenerationFields = v.InferOutput<typeof generation>
export type ConversationFields = v.InferOutput<typeof conversation>
