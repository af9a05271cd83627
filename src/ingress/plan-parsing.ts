import { TokenductError } from '../core/errors.js'
import type { ChatRequest, Ignore } from './chat-request.js'
import type { Encoders } from './encoders.js'
import type { Generation } from './generation.js'
import type { ModelHandle } from './job.js'

export interface EncodedChat {
  request: ChatRequest
  ids: Uint32Array
  encoders: Encoders
  model: ModelHandle
  ignore: Ignore
}

/** Says how the reply is to be read, and what it is held to. */
export function planParsing({ request }: EncodedChat): Pick<Generation, 'parsing' | 'grammar'> {
  if (request.tools.length > 0 && request.toolChoice !== 'none') {
    const message = "tools needs --tool-call-parser: the format of this chat template's calls is not known"
    throw new TokenductError('unsupported_parameter', message, { param: 'tools' })
  }
  return { parsing: undefined, grammar: request.grammar }
}
