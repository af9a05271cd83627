import type { ReplySpec } from '../core/messages.js'
import type { Dialect } from './dialect.js'
import { ChatDialect } from './openai/chat-reply.js'
import { CompletionsDialect } from './openai/completions-reply.js'
import { ScoresDialect } from './openai/scores-reply.js'
import { type BytesOfToken, TokenNames } from './token-names.js'

const DIALECTS: Record<ReplySpec['dialect'], new (spec: ReplySpec, names: TokenNames) => Dialect> = {
  chat: ChatDialect,
  completions: CompletionsDialect,
  scores: ScoresDialect,
}

export const createDialect = (spec: ReplySpec, bytesOf: BytesOfToken): Dialect =>
  new DIALECTS[spec.dialect](spec, new TokenNames(bytesOf, spec.tokensAsIds))
