import { unescape as unescapePath } from 'node:querystring'
import type { Fault } from '../core/errors.js'
import { show } from '../core/show.js'
import { type ModelHandle, unknownModel } from '../ingress/job.js'
import type { Exchange } from '../transport/transport.js'
import { type BrowserGuard, preflightHeaders } from './browser-guard.js'
import { type CallContext, PIPELINE_ROUTES } from './calls.js'
import { HttpCall } from './http-call.js'
import type { LoadedModel } from './load-model.js'
import { respondWithFault, respondWithJson } from './responses.js'
import type { Connections } from './websocket/connections.js'

/** What the routes see of the server. */
export interface ServerState extends CallContext {
  readonly guard: BrowserGuard
  readonly webSockets: Connections
  /** Undefined while the model loads. */
  readonly loaded: LoadedModel | undefined
  /** Why `/health` fails, if it does. */
  health(): Fault | undefined
  status(): object
}

type Handle = (exchange: Exchange, state: ServerState) => void

export const LOADING: Fault = { code: 'not_ready', message: 'The model is still loading' }

const MODEL_PREFIX = '/v1/models/'
const startedAt = Math.floor(Date.now() / 1000)

const whenLoaded =
  (handle: (exchange: Exchange, loaded: LoadedModel, state: ServerState) => void): Handle =>
  (exchange, state) =>
    state.loaded ? handle(exchange, state.loaded, state) : respondWithFault(exchange, LOADING)

const describeModel = ({ name, maxModelLen }: ModelHandle): object => ({
  id: name,
  object: 'model',
  created: startedAt,
  owned_by: 'tokenduct',
  max_model_len: maxModelLen,
})

const listModels = whenLoaded((exchange, { pipeline }) =>
  respondWithJson(exchange, 200, { object: 'list', data: [describeModel(pipeline.model)] }),
)

const getModel = whenLoaded((exchange, { pipeline: { model } }) => {
  const name = unescapePath(exchange.path.slice(MODEL_PREFIX.length))
  if (name === model.name) return respondWithJson(exchange, 200, describeModel(model))
  respondWithFault(exchange, unknownModel(name, model))
})

const health: Handle = (exchange, state) => {
  const fault = state.health()
  if (fault === undefined) respondWithJson(exchange, 200, { status: 'ok' })
  else respondWithFault(exchange, fault)
}

const ROUTES = new Map<string, [method: 'GET' | 'POST', handle: Handle]>([
  ['/v1/models', ['GET', listModels]],
  [`${MODEL_PREFIX}*`, ['GET', getModel]],
  ['/ws', ['GET', whenLoaded((exchange, { pipeline }, state) => state.webSockets.accept(exchange, pipeline, state))]],
  ['/health', ['GET', health]],
  ['/live', ['GET', (exchange) => respondWithJson(exchange, 200, { status: 'ok' })]],
  ['/status', ['GET', (exchange, state) => respondWithJson(exchange, 200, state.status())]],
])
for (const [path, route] of PIPELINE_ROUTES) {
  ROUTES.set(path, [
    'POST',
    whenLoaded((exchange, { pipeline }, state) => HttpCall.start(exchange, route, pipeline, state)),
  ])
}

export function route(exchange: Exchange, state: ServerState): void {
  const refusal = state.guard.screen(exchange)
  if (refusal !== undefined) return respondWithFault(exchange, refusal)
  const { method, path } = exchange
  const bare = path.endsWith('/') ? path.slice(0, -1) : path
  const found = ROUTES.get(bare.startsWith(MODEL_PREFIX) ? `${MODEL_PREFIX}*` : bare)
  if (found === undefined) {
    const hint = ROUTES.has(`/v1${path}`) ? `. The base URL needs /v1, as in /v1${path}` : ''
    return respondWithFault(exchange, { code: 'route_not_found', message: `There is no route ${show(path)}${hint}` })
  }
  const [allowed, handle] = found
  if (method === allowed || (method === 'HEAD' && allowed === 'GET')) return handle(exchange, state)
  if (method === 'OPTIONS') return exchange.respond(204, preflightHeaders(exchange, allowed), '')
  const message = `${show(path)} takes ${allowed}, not ${show(method)}`
  respondWithFault(exchange, { code: 'method_not_allowed', message }, { allow: allowed })
}
