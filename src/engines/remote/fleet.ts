import type { FleetStatus } from '../../core/fleet-status.js'
import type { LocalModel, Protocol } from './protocol.js'
import { Replica } from './replica.js'
import { causeOf } from './upstream-error.js'

const CHECK_MS = 1000

export interface FleetOptions {
  urls: readonly string[]
  apiKey: string | undefined
  protocol: Protocol
  local: LocalModel
  /** Something that `status` tells has changed. */
  onChange(): void
  onLog(level: 'info' | 'warn', message: string): void
}

/** The replicas: which are up, and which is to get a prompt. */
export class Fleet {
  readonly #replicas: Replica[]
  readonly #problems = new Map<Replica, string>()
  #timer: NodeJS.Timeout | undefined

  constructor(private readonly options: FleetOptions) {
    this.#replicas = options.urls.map((url) => new Replica(url, options.apiKey))
  }

  get status(): Omit<FleetStatus, 'failovers'> {
    const replicas = this.#replicas.map((replica) => ({
      url: replica.url,
      up: replica.model !== undefined,
      problem: this.#problems.get(replica) ?? null,
      model: replica.model?.name ?? null,
      max_model_len: replica.model?.maxModelLen ?? null,
      in_flight: replica.calls.size,
    }))
    return { replicas }
  }

  /** Resolves when each replica has been tried once. */
  async start(): Promise<void> {
    const checkAll = (): Promise<unknown> => Promise.all(this.#replicas.map((replica) => this.#check(replica)))
    await checkAll()
    this.#timer = setInterval(checkAll, CHECK_MS)
  }

  /** A replica that is up, and if it can be, not one that has `failed` this request. */
  pick(_prompt: Uint32Array, _cacheSalt: string, failed: ReadonlySet<Replica>): Replica | undefined {
    const up = this.#replicas.filter((replica) => replica.model !== undefined)
    return up.sort((a, b) => Number(failed.has(a)) - Number(failed.has(b)) || a.calls.size - b.calls.size)[0]
  }

  /** A request has failed there, through no fault of its own. */
  suspect(replica: Replica): void {
    void this.#check(replica)
  }

  close(): void {
    clearInterval(this.#timer)
    for (const replica of this.#replicas) replica.close()
  }

  async #check(replica: Replica): Promise<void> {
    const { protocol, local, onChange } = this.options
    try {
      await replica.text(protocol.healthPath)
      replica.model ??= await protocol.describe(replica.ask, local)
      this.#problems.delete(replica)
    } catch (error) {
      replica.model = undefined
      this.#problems.set(replica, causeOf(error))
    }
    onChange()
  }
}
