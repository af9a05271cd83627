import type { ResolveOptions } from '../hub/model-files.js'
import { resolveModel } from '../hub/resolve-model.js'
import { ChatEncoder, type ChatMessage, type ChatOptions } from './chat.js'
import type { Codec } from './codec.js'
import { createDecodeStream, type DecodeStream, type DecodeStreamOptions } from './decode-stream.js'
import { loadCodec } from './load-codec.js'

export type LoadOptions = Omit<ResolveOptions, 'weights'>

export interface EncodeOptions {
  /** Adds what the tokenizer's post-processor does, such as a BOS. True unless told otherwise. */
  addSpecialTokens?: boolean | undefined
}

export interface DecodeOptions {
  /** False unless told otherwise. */
  skipSpecialTokens?: boolean | undefined
}

/** A Hugging Face tokenizer. */
export class Tokenizer {
  readonly #codec: Codec
  readonly #chat: ChatEncoder

  private constructor(codec: Codec, chat: ChatEncoder) {
    this.#codec = codec
    this.#chat = chat
  }

  /** `model` is a folder, a `tokenizer.json` or a Hugging Face id. */
  static async load(model: string, options: LoadOptions = {}): Promise<Tokenizer> {
    const files = await resolveModel(model, { ...options, weights: false })
    const codec = loadCodec(files)
    return new Tokenizer(codec, new ChatEncoder(codec, files))
  }

  get backend(): 'native' | 'js' {
    return this.#codec.backend
  }

  /** Why the backend is `js`. */
  get fallbackReason(): string | undefined {
    return this.#codec.fallbackReason
  }

  /** `text` is a string or UTF-8 bytes. */
  encode(text: string | Uint8Array, options?: EncodeOptions): Uint32Array {
    return this.#codec.encode(text, options?.addSpecialTokens ?? true)
  }

  count(text: string | Uint8Array, options?: EncodeOptions): number {
    return this.#codec.count(text, options?.addSpecialTokens ?? true)
  }

  decode(ids: ArrayLike<number>, options?: DecodeOptions): string {
    return this.#codec.decode(ids, options?.skipSpecialTokens ?? false)
  }

  /** The prompt that the model's chat template makes of a conversation. */
  encodeChat(
    messages: readonly ChatMessage[],
    options?: Pick<ChatOptions, 'tools' | 'addGenerationPrompt'>,
  ): Uint32Array {
    return this.#chat.encode(messages, options)
  }

  decodeStream(options: DecodeStreamOptions = {}): DecodeStream {
    return createDecodeStream(this.#codec, options)
  }
}
