import type { Logger } from 'pino'
import { type Fault, faultOf, setupFailed } from '../core/errors.js'
import { type FleetStatus, outageOf } from '../core/fleet-status.js'
import type { Progress } from '../core/progress.js'
import { labelOf, type RequestKey } from '../core/request-key.js'
import type { ShutdownSignal } from '../core/shutdown-signal.js'
import type { EngineInfo } from '../engines/engine.js'
import { resolveModel } from '../hub/resolve-model.js'
import { Pipeline } from '../pipeline/pipeline.js'
import { StageThreads } from '../pipeline/stage-threads.js'
import { type Responses, SOLE_OWNER } from '../tenants/responses.js'
import { ChatEncoder } from '../tokenizer/chat.js'
import type { Codec } from '../tokenizer/codec.js'
import { loadCodec } from '../tokenizer/load-codec.js'
import { type ModelTraits, readModelTraits } from '../tokenizer/model-traits.js'
import { engineSpecOf } from './engine-spec.js'
import { readGenerationDefaults } from './generation-defaults.js'
import type { Settings } from './settings.js'

export interface LoadedModel {
  pipeline: Pipeline
  threads: StageThreads
  tokenizer: Codec['backend']
  engine: EngineInfo
  /** The latest news of a remote engine. */
  readonly fleet: FleetStatus | undefined
}

export interface LoadHooks {
  onProgress?: (progress: Progress) => void
  signal?: AbortSignal
}

export interface LoadContext extends LoadHooks {
  log: Logger
  shutdown: ShutdownSignal
  responses: Responses
  /** A thread died and could not be replaced. */
  onLost(error: Error): void
}

/** For a tokenizer whose files state no context length, behind an engine that has none either. */
const UNSTATED_MODEL_LEN = 131_072
/** A thread that is opening a session sees the signal only when it has finished. */
const GIVE_UP_MS = 60_000

function contextLengthOf({ maxModelLen: asked }: Settings, engine: EngineInfo, traits: ModelTraits): number {
  const { maxModelLen: most } = engine
  if (asked !== undefined && most !== undefined && asked > most) {
    throw setupFailed(`--max-model-len is ${asked}, and this model can hold at most ${most} tokens`)
  }
  return asked ?? most ?? traits.maxModelLen ?? UNSTATED_MODEL_LEN
}

/** Finds the model's files, starts the stages on them, and joins the stages into a pipeline. */
export async function loadModel(settings: Settings, context: LoadContext): Promise<LoadedModel> {
  const { log, shutdown, signal, onProgress, onLost } = context
  const weights = settings.engine === 'onnx'
  const files = await resolveModel(settings.model, {
    weights,
    quantization: settings.quantization,
    revision: settings.revision,
    signal,
    onProgress: ({ file, receivedBytes, totalBytes }) =>
      onProgress?.({ label: `Downloading ${file}`, doneBytes: receivedBytes, totalBytes }),
  })
  const codec = loadCodec(files)
  if (codec.fallbackReason) log.warn(`Tokenizing with the slower @huggingface/tokenizers: ${codec.fallbackReason}`)
  const traits = readModelTraits(files, codec)
  // Made here only so that a bad --chat-template stops the start with its own message, and not as a dead worker.
  new ChatEncoder(codec, files, settings.chatTemplate)

  const engineSpec = engineSpecOf(settings, files, codec, traits)
  // No stage reports before a request has been admitted, by when the pipeline is there.
  let pipeline: Pipeline | undefined
  let fleet: FleetStatus | undefined

  /** Any replica may get any request, so the context is the shortest of theirs. */
  function followFleet(): void {
    const lengths = fleet?.replicas.flatMap((replica) => replica.max_model_len ?? []) ?? []
    if (pipeline === undefined || lengths.length === 0) return
    pipeline.model.maxModelLen = Math.min(...lengths, settings.maxModelLen ?? Number.POSITIVE_INFINITY)
  }

  const threads = new StageThreads(
    { ...settings, files, codec, engine: engineSpec, shutdown },
    {
      onSchedulerReport: (report) => pipeline?.takeSchedulerReport(report),
      onShardReport: (report) => pipeline?.takeShardReport(report),
      onEngineNews(news) {
        if (news.type === 'log') return log[news.level]('%s', news.message)
        if (news.type === 'progress') return onProgress?.(news.progress)
        fleet = news.status
        followFleet()
      },
      onDeath(stage, error) {
        log.error({ err: error }, 'A thread died, and is being replaced')
        if (stage === 'scheduler') pipeline?.loseScheduler(faultOf(error))
        else if (stage !== 'ingress') pipeline?.loseShard(stage, faultOf(error))
      },
      onLost(error) {
        log.fatal({ err: error }, 'A thread could not be replaced')
        pipeline?.breakDown(faultOf(error))
        onLost(error)
      },
    },
  )
  const giveUp = (): void => shutdown.advanceTo('stopping')
  signal?.addEventListener('abort', giveUp)
  try {
    const engine = await threads.start()
    signal?.throwIfAborted()
    const model = {
      name: settings.servedModelName,
      maxModelLen: contextLengthOf(settings, engine, traits),
      vocabSize: Math.min(codec.vocabSize, engine.vocabSize ?? codec.vocabSize),
      eosIds: traits.eosIds,
      defaults: settings.generationConfig ? readGenerationDefaults(files, (problem) => log.warn('%s', problem)) : {},
      lacks: engine.lacks,
      engine: engineSpec.kind,
      parsers: { toolCallParser: settings.toolCallParser, reasoningParser: settings.reasoningParser },
      reasoningField: settings.reasoningField,
      fingerprint: `${settings.engine}-${engine.device}-${engine.quantization}`,
    }
    const onFault = (key: RequestKey, { code, message }: Fault): void =>
      log[code === 'internal_error' ? 'error' : 'debug']({ request: labelOf(key), code }, '%s', message)
    const { maxRequests, maxInflightBytes } = settings
    const createRecorder = () => context.responses.recorder(SOLE_OWNER)
    const outage = (): Fault | undefined => {
      const message = fleet && outageOf(fleet)
      return message === undefined ? undefined : { code: 'not_ready', message }
    }
    pipeline = new Pipeline({ stages: threads, outage, model, maxRequests, maxInflightBytes, onFault, createRecorder })
    followFleet()
    return {
      pipeline,
      threads,
      tokenizer: codec.backend,
      engine,
      get fleet() {
        return fleet
      },
    }
  } catch (error) {
    await threads.stop(GIVE_UP_MS)
    throw error
  } finally {
    signal?.removeEventListener('abort', giveUp)
  }
}
