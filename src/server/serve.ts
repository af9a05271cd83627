// The wiring of a whole server: transport, routes, model, and the order in which they stop.
import { isIPv6 } from 'node:net'
import { pino } from 'pino'
import { faultOf } from '../core/errors.js'
import { ShutdownSignal } from '../core/shutdown-signal.js'
import type { ResolveOptions } from '../hub/model-files.js'
import { listen } from '../transport/listen.js'
import type { Exchange } from '../transport/transport.js'
import { drain, SHUTTING_DOWN } from './drain.js'
import { type LoadedModel, loadModel } from './load-model.js'
import { respondWithFault } from './responses.js'
import { LOADING, route, type ServerState } from './routes.js'
import type { Settings } from './settings.js'
import { Sweeper } from './sweeper.js'

export interface Server {
  /** Without `/v1`. */
  readonly url: string
  /** Drains, and resolves when every thread has ended. Rejects, naming the stage, when one does not. */
  close(): Promise<void>
}

export interface RunningServer extends Server {
  /** What runs, in one line. */
  readonly summary: string
  /** Resolves only if the server cannot go on. */
  readonly failed: Promise<Error>
}

/** How long each stage has to end after the stopping signal. With the default drain, all fits Kubernetes' 30 s. */
const JOIN_MS = 4000

export async function startServer(
  settings: Settings,
  hooks: Pick<ResolveOptions, 'onProgress' | 'signal'> = {},
): Promise<RunningServer> {
  const log = pino({ level: settings.logLevel, base: null }, process.stderr)
  const shutdown = new ShutdownSignal()
  let loaded: LoadedModel | undefined
  const state: ServerState = {
    settings,
    sweeper: new Sweeper(),
    get loaded() {
      return loaded
    },
    health() {
      if (loaded === undefined) return LOADING
      if (shutdown.state !== 'running') return SHUTTING_DOWN
      const [down] = loaded.threads.down
      return down === undefined
        ? undefined
        : { code: 'not_ready', message: `A thread of the ${down} died, and is being replaced` }
    },
    status: () => ({
      transport: transport.name,
      tokenizer: loaded?.tokenizer ?? null,
      engine: settings.engine,
      device: loaded?.engine.device ?? null,
      quantization: loaded?.engine.quantization ?? null,
      requests: { active: loaded?.pipeline.activeCount ?? 0, bytes: loaded?.pipeline.heldBytes ?? 0 },
    }),
  }

  function onRequest(exchange: Exchange): void {
    try {
      route(exchange, state)
    } catch (error) {
      log.error({ err: error }, 'A route failed')
      respondWithFault(exchange, faultOf(error))
    }
  }

  // Listening comes first, so that a port in use fails at once and probes are answered while the model loads.
  const { host, port } = settings
  const { transport, description } = await listen(settings.transport, { host, port, onRequest })
  let onLost!: (error: Error) => void
  const failed = new Promise<Error>((resolve) => {
    onLost = resolve
  })
  try {
    loaded = await loadModel(settings, { ...hooks, log, shutdown, onLost })
  } catch (error) {
    await transport.close()
    throw error
  }
  const { pipeline, threads, engine, tokenizer } = loaded

  async function stop(): Promise<void> {
    shutdown.advanceTo('draining')
    transport.stopKeepAlive()
    await drain(pipeline, settings, log)
    await transport.close()
    await threads.stop(JOIN_MS)
  }

  let stopped: Promise<void> | undefined
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${transport.port}`,
    summary: `${pipeline.model.name}, ${settings.engine} engine on ${engine.device}, ${tokenizer} tokenizer, ${description}`,
    failed,
    close: () => (stopped ??= stop()),
  }
}
