import { type Fault, statusOf } from '../core/errors.js'
import { errorBody } from '../dialects/openai/error.js'
import type { Exchange, Headers } from '../transport/transport.js'

export const JSON_HEADERS: Headers = { 'content-type': 'application/json' }

export function respondWithJson(exchange: Exchange, status: number, body: object, headers?: Headers): void {
  exchange.respond(status, { ...JSON_HEADERS, ...headers }, JSON.stringify(body))
}

export function respondWithFault(exchange: Exchange, fault: Fault, headers?: Headers): void {
  const status = statusOf(fault)
  respondWithJson(exchange, status, errorBody(fault), { ...headers, ...(status === 503 && { 'retry-after': '1' }) })
}
