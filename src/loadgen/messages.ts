// What the coordinator and its workers say to each other. Times are milliseconds on their shared clock.

export interface WorkerSetup {
  type: 'setup'
  workerId: number
  epochNs: bigint
  url: string
  apiKey: string | undefined
  stream: boolean
  timeoutMs: number
  /** Where to write the worker's events, if they are recorded. */
  eventsFolder: string | undefined
}

export interface Job {
  /** Negative for a warm-up request, which no log shows. */
  id: number
  body: string
}

export type ToWorker = WorkerSetup | { type: 'jobs'; jobs: Job[] } | { type: 'stop' }

export interface Failure {
  /** One of a small set, such as `http_503`, `error_event` or `stream_cut`. */
  cause: string
  /** May hold the server's own words. */
  detail: string
}

/** What a reply held. */
export interface Reading {
  /** When each event with text came. Empty for a reply that is not streamed. */
  tokenTimes: number[]
  promptTokens: number | undefined
  outputTokens: number | undefined
}

export interface Result extends Reading {
  id: number
  sent: number
  completed: number
  failure: Failure | undefined
}

export type FromWorker =
  | { type: 'ready' }
  | { type: 'results'; results: Result[] }
  /** `busyShare` is the part of the measured run in which the worker's event loop had no rest. */
  | { type: 'stopped'; cpuSeconds: number; busyShare: number }
