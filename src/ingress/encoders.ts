import type { ChatEncoder } from '../tokenizer/chat.js'
import type { Codec } from '../tokenizer/codec.js'

export interface Encoders {
  codec: Codec
  chat: ChatEncoder
  trustControlTokens: boolean
}
