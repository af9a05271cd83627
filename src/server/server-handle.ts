// Apart from serve.ts, so that the package's public types need neither pino's nor Node's.
export interface Server {
  /** Without `/v1`. */
  readonly url: string
  /** Drains, and resolves when every thread has ended. Rejects, naming the stage, when one does not. */
  close(): Promise<void>
}
