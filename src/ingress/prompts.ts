// Every route gets its token ids here, so that one message gives the same ids through all of them.
import { invalidRequest } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { show } from '../core/show.js'
import { isSinglePrompt, type Prompt } from '../dialects/openai/fields.js'
import type { ConversationFields } from '../dialects/openai/requests.js'
import type { ChatEncoder, ChatMessage } from '../tokenizer/chat.js'
import type { Codec } from '../tokenizer/codec.js'

export interface Encoders {
  codec: Codec
  chat: ChatEncoder
}

export function checkIds(ids: ArrayLike<number>, vocabSize: number, field: string): void {
  for (let at = 0; at < ids.length; at++) {
    const id = ids[at]!
    if (id >= 0 && id < vocabSize && Number.isInteger(id)) continue
    throw invalidRequest(`${field} holds token id ${id}, and this model's ids run from 0 to ${vocabSize - 1}`, field)
  }
}

export function listPrompts(prompt: Prompt | Prompt[]): Prompt[] {
  const prompts = isSinglePrompt(prompt) ? [prompt] : prompt
  if (prompts.length <= LIMITS.prompts) return prompts
  throw invalidRequest(`prompt may list at most ${LIMITS.prompts} prompts, and lists ${prompts.length}`, 'prompt')
}

export function encodePrompt({ codec }: Encoders, prompt: Prompt, addSpecialTokens: boolean): Uint32Array {
  if (typeof prompt === 'string') return codec.encode(prompt, addSpecialTokens)
  checkIds(prompt, codec.vocabSize, 'prompt')
  return Uint32Array.from(prompt)
}

export function encodeConversation({ chat }: Encoders, fields: ConversationFields): Uint32Array {
  if (fields.messages.length === 0) throw invalidRequest('messages must hold at least one message', 'messages')
  for (const [index, { role }] of fields.messages.entries()) {
    if (typeof role === 'string' && role !== '') continue
    throw invalidRequest(`messages[${index}].role must be a role such as "user", not ${show(role)}`, 'messages')
  }
  return chat.encode(fields.messages as ChatMessage[], {
    tools: fields.tools,
    addGenerationPrompt: fields.add_generation_prompt,
    templateVariables: fields.chat_template_kwargs,
  })
}
