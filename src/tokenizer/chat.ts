import { Template } from '@huggingface/jinja'
import { invalidRequest, messageOf } from '../core/errors.js'
import { isJsonObject, type JsonObject, readJsonObject, readTextFile } from '../core/json-file.js'
import type { ModelFiles } from '../hub/model-files.js'
import type { Codec } from './codec.js'
import { readNamedTokens } from './special-tokens.js'

export interface TextPart {
  type: 'text'
  text: string
}

export interface ChatMessage {
  role: string
  /** Parts are joined with a newline. */
  content?: string | readonly TextPart[] | null | undefined
  /** Other fields, such as `name` and `tool_calls`, reach the template as they are. */
  [field: string]: unknown
}

export interface ChatOptions {
  tools?: readonly unknown[] | undefined
  /** Ends the prompt by opening the assistant's turn. True unless told otherwise. */
  addGenerationPrompt?: boolean | undefined
  /** More variables for the template, such as `enable_thinking`. */
  templateVariables?: Record<string, unknown> | undefined
}

/** Template text by name. Files win over `tokenizer_config.json`, which holds one template or a named list. */
function readTemplates(files: ModelFiles, { chat_template: inline }: JsonObject): Map<string, string> {
  const sources = new Map<string, string>()
  for (const entry of Array.isArray(inline) ? inline : [{ name: 'default', template: inline }]) {
    if (isJsonObject(entry) && typeof entry.template === 'string') sources.set(String(entry.name), entry.template)
  }
  for (const [name, file] of Object.entries(files.chatTemplates)) sources.set(name, readTextFile(file))
  return sources
}

/** Templates concatenate content, so an absent one is empty rather than null. */
function textOf({ content }: ChatMessage, index: number): string {
  if (content === null || content === undefined) return ''
  if (typeof content === 'string') return content
  if (Array.isArray(content) && content.every((part) => part?.type === 'text' && typeof part.text === 'string')) {
    return content.map((part) => part.text).join('\n')
  }
  throw invalidRequest(`messages[${index}].content must be a string, a list of text parts or null`, 'messages')
}

/** Turns a conversation into the prompt that the model's chat template makes of it. */
export class ChatEncoder {
  readonly hasTemplate: boolean
  readonly #codec: Codec
  readonly #modelName: string
  readonly #namedTokens: Record<string, string>
  readonly #sources: Map<string, string>
  /** Parsed at first use, so that a template we cannot parse costs the model only its chats. */
  readonly #templates = new Map<string, Template>()

  /** `templateOverride` is a template's text, used in place of the model's own. */
  constructor(codec: Codec, files: ModelFiles, templateOverride?: string) {
    const config = readJsonObject(files.tokenizerConfig)
    this.#codec = codec
    this.#modelName = files.source
    this.#namedTokens = readNamedTokens(files, config)
    this.#sources =
      templateOverride === undefined ? readTemplates(files, config) : new Map([['default', templateOverride]])
    this.hasTemplate = this.#sources.has('default')
  }

  encode(messages: readonly ChatMessage[], options: ChatOptions = {}): Uint32Array {
    // The template writes the BOS, so the post-processor must not add a second.
    return this.#codec.encode(this.#render(messages, options), false)
  }

  #render(messages: readonly ChatMessage[], options: ChatOptions): string {
    const tools = options.tools?.length ? options.tools : null
    const source = (tools && this.#sources.get('tool_use')) ?? this.#sources.get('default')
    if (source === undefined) {
      throw invalidRequest(
        `${this.#modelName} has no chat template. Send a plain prompt, or give a template with --chat-template.`,
        'messages',
      )
    }
    const variables = {
      ...this.#namedTokens,
      ...options.templateVariables,
      messages: messages.map((message, index) => ({ ...message, content: textOf(message, index) })),
      ...(tools && { tools }),
      add_generation_prompt: options.addGenerationPrompt ?? true,
    }
    try {
      if (!this.#templates.has(source)) this.#templates.set(source, new Template(source))
      return this.#templates.get(source)!.render(variables)
    } catch (error) {
      throw invalidRequest(`The chat template failed: ${messageOf(error)}`, 'messages')
    }
  }
}
