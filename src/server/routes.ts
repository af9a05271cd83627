import type { Fault } from '../core/errors.js'
import { show } from '../core/show.js'
import { type ModelHandle, type Route, unknownModel } from '../ingress/job.js'
import type { Exchange } from '../transport/transport.js'
import { type BrowserGuard, preflightHeaders } from './browser-guard.js'
import { type CallContext, PIPELINE_PATHS } from './calls.js'
import { HttpCall } from './http-call.js'
import type { LoadedModel } from './load-model.js'
import { respondLater, respondWithFault, respondWithJson } from './responses.js'
import { type Addressed, Router } from './router.js'
import { STORED_RESPONSE_ROUTES } from './stored-response-routes.js'
import type { Connections, Protocol } from './websocket/connections.js'
import { MultiplexedConnection } from './websocket/multiplexed-connection.js'
import { ResponsesConnection } from './websocket/responses-connection.js'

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

/** `id` is what the path holds in the place of `{id}`. */
type Handle = (exchange: Exchange, state: ServerState, id: string) => void

export interface RouteEntry extends Addressed {
  summary: string
  /** The kind of its body. */
  takes?: Route
  handle: Handle
}

export const LOADING: Fault = { code: 'not_ready', message: 'The model is still loading' }

const startedAt = Math.floor(Date.now() / 1000)

const whenLoaded =
  (handle: (exchange: Exchange, loaded: LoadedModel, state: ServerState, id: string) => void): Handle =>
  (exchange, state, id) =>
    state.loaded ? handle(exchange, state.loaded, state, id) : respondWithFault(exchange, LOADING)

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

const getModel = whenLoaded((exchange, { pipeline: { model } }, _, name) => {
  if (name === model.name) return respondWithJson(exchange, 200, describeModel(model))
  respondWithFault(exchange, unknownModel(name, model))
})

const upgradeTo = (protocol: Protocol): Handle =>
  whenLoaded((exchange, { pipeline }, state) => state.webSockets.accept(exchange, protocol, pipeline, state))

const health: Handle = (exchange, state) => {
  const fault = state.health()
  if (fault === undefined) respondWithJson(exchange, 200, { status: 'ok' })
  else respondWithFault(exchange, fault)
}

/** Made when it is first asked for, as most servers never are. */
let openApi: Promise<string> | undefined

const getOpenApi: Handle = (exchange) => {
  openApi ??= import('./openapi.js').then(({ openApiDocument }) => JSON.stringify(openApiDocument(ROUTES)))
  respondLater(exchange, openApi)
}

const get = (path: string, summary: string, handle: Handle): RouteEntry => ({ method: 'GET', path, summary, handle })

const ROUTES: RouteEntry[] = [
  ...PIPELINE_PATHS.map(
    (entry): RouteEntry => ({
      method: 'POST',
      ...entry,
      handle: whenLoaded((exchange, { pipeline }, state) => HttpCall.start(exchange, entry.takes, pipeline, state)),
    }),
  ),
  get('/v1/models', 'Lists the served model.', listModels),
  get('/v1/models/{id}', 'Describes a model.', getModel),
  ...STORED_RESPONSE_ROUTES,
  get('/v1/responses', "Upgrades to OpenAI's WebSocket mode.", upgradeTo(ResponsesConnection)),
  get('/ws', 'Upgrades to a WebSocket that carries many requests.', upgradeTo(MultiplexedConnection)),
  get('/health', 'Succeeds while the server is ready for work.', health),
  get('/live', 'Succeeds while the process is alive.', (exchange) => respondWithJson(exchange, 200, { status: 'ok' })),
  get('/status', 'Tells what runs, and how busy it is.', (exchange, state) =>
    respondWithJson(exchange, 200, state.status()),
  ),
  get('/openapi.json', 'Gives this document.', getOpenApi),
]
const router = new Router(ROUTES)

export function route(exchange: Exchange, state: ServerState): void {
  const refusal = state.guard.screen(exchange)
  if (refusal !== undefined) return respondWithFault(exchange, refusal)
  const { method, path } = exchange
  const found = router.find(path)
  if (found === undefined) {
    const hint = router.find(`/v1${path}`) ? `. The base URL needs /v1, as in /v1${path}` : ''
    return respondWithFault(exchange, { code: 'route_not_found', message: `There is no route ${show(path)}${hint}` })
  }
  const entry = found.entries.find((each) => each.method === (method === 'HEAD' ? 'GET' : method))
  if (entry !== undefined) return entry.handle(exchange, state, found.id)
  const allowed = found.entries.map((each) => each.method).join(', ')
  if (method === 'OPTIONS') return exchange.respond(204, preflightHeaders(exchange, allowed), '')
  const message = `${show(path)} takes ${allowed}, not ${show(method)}`
  respondWithFault(exchange, { code: 'method_not_allowed', message }, { allow: allowed })
}
