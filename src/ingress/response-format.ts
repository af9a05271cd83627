import { TokenductError } from '../core/errors.js'
import type { GrammarSpec } from '../core/grammar-spec.js'
import type { GenerationFields } from '../dialects/openai/requests.js'
import type { Body } from './parse-body.js'

export function grammarOf({ response_format: format }: GenerationFields, _body: Body): GrammarSpec | undefined {
  if (format === undefined || format.type === 'text') return undefined
  throw new TokenductError('unsupported_parameter', 'response_format must have the type "text"', {
    param: 'response_format',
  })
}
