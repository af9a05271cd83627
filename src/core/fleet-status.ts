/** A replica of a remote engine, as `/status` shows it. */
export interface ReplicaStatus {
  url: string
  up: boolean
  /** Why it is down. */
  problem: string | null
  model: string | null
  max_model_len: number | null
  in_flight: number
}

export interface FleetStatus {
  replicas: ReplicaStatus[]
  /** Sequences that have gone on at another replica, since the engine started. */
  failovers: number
}

/** Why no request can be served, if none can. */
export function outageOf({ replicas }: Pick<FleetStatus, 'replicas'>): string | undefined {
  if (replicas.some(({ up }) => up)) return undefined
  const problem = replicas.find((replica) => replica.problem !== null)?.problem
  return `No replica of the engine is up${problem ? ` (${problem})` : ''}`
}
