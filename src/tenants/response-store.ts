import type { StoredResponse } from '../ingress/job.js'

/** A response that has ended. Its JSON is kept as bytes, which only ingress workers parse. */
export interface KeptResponse extends StoredResponse {
  owner: string
  previousId: string | undefined
  background: boolean
}

/** To any other owner, a response does not exist. */
export interface ResponseStore {
  /** How many it holds, as last known. */
  readonly size: number
  put(response: KeptResponse): Promise<void>
  get(owner: string, id: string): Promise<KeptResponse | undefined>
  /** Gets a response, and makes it as young as a new one. */
  use(owner: string, id: string): Promise<KeptResponse | undefined>
  /** False when there was none. */
  delete(owner: string, id: string): Promise<boolean>
}

export interface StoreBounds {
  maxBytes: number
  maxAgeMs: number
}

/** Roughly what a record takes besides its JSON. */
const OVERHEAD_BYTES = 512

export const bytesOf = ({ input, response }: Omit<StoredResponse, 'id'>): number =>
  input.length + response.length + OVERHEAD_BYTES
