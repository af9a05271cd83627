// What calls over HTTP and over a WebSocket have in common.
import type { Fault } from '../core/errors.js'
import type { Route } from '../ingress/job.js'
import type { Settings } from './settings.js'
import type { Sweeper } from './sweeper.js'

export interface CallContext {
  settings: Pick<Settings, 'maxBodyBytes' | 'maxStreamBufferBytes' | 'stallTimeout' | 'uploadTimeout'>
  sweeper: Sweeper
}

export const PIPELINE_ROUTES: ReadonlyMap<string, Route> = new Map([
  ['/v1/chat/completions', 'chat'],
  ['/v1/completions', 'completions'],
  ['/logprobs', 'logprobs'],
  ['/tokenize', 'tokenize'],
  ['/detokenize', 'detokenize'],
])

export const bodyTooLarge = (size: string, limit: number): Fault => ({
  code: 'body_too_large',
  message: `The request body has ${size} bytes, and the limit is ${limit} (--max-body-bytes)`,
})
