import { bytesOf, type KeptResponse, type ResponseStore, type StoreBounds } from './response-store.js'

interface Entry {
  kept: KeptResponse
  expiresAt: number
}

/** A timer takes no longer delay. */
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** A view would keep the whole of a larger buffer alive, uncounted. */
const compact = (bytes: Uint8Array): Uint8Array =>
  bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)

export class MemoryResponseStore implements ResponseStore {
  /** Oldest first. All live equally long, so this is also the order in which they expire. */
  readonly #entries = new Map<string, Entry>()
  #bytes = 0
  #timer: NodeJS.Timeout | undefined

  constructor(private readonly bounds: StoreBounds) {}

  get size(): number {
    return this.#entries.size
  }

  async put(kept: KeptResponse): Promise<void> {
    this.#add({ ...kept, input: compact(kept.input), response: compact(kept.response) })
    this.#trim()
  }

  async get(owner: string, id: string): Promise<KeptResponse | undefined> {
    return this.#find(owner, id)
  }

  async use(owner: string, id: string): Promise<KeptResponse | undefined> {
    const kept = this.#find(owner, id)
    if (kept !== undefined) this.#add(kept)
    return kept
  }

  async delete(owner: string, id: string): Promise<boolean> {
    return this.#find(owner, id) !== undefined && this.#remove(id)
  }

  /** Drops all that an owner has. */
  forget(owner: string): void {
    for (const { kept } of this.#entries.values()) if (kept.owner === owner) this.#remove(kept.id)
  }

  clear(): void {
    this.#entries.clear()
    this.#bytes = 0
    this.#trim()
  }

  #find(owner: string, id: string): KeptResponse | undefined {
    const entry = this.#entries.get(id)
    return entry?.kept.owner === owner && entry.expiresAt > performance.now() ? entry.kept : undefined
  }

  #add(kept: KeptResponse): void {
    this.#remove(kept.id)
    this.#entries.set(kept.id, { kept, expiresAt: performance.now() + this.bounds.maxAgeMs })
    this.#bytes += bytesOf(kept)
  }

  #remove(id: string): boolean {
    const entry = this.#entries.get(id)
    if (entry !== undefined) this.#bytes -= bytesOf(entry.kept)
    return this.#entries.delete(id)
  }

  /** The newest is never dropped for its size, as its client is about to be told that it is stored. */
  #trim(): void {
    clearTimeout(this.#timer)
    const now = performance.now()
    for (const [id, { expiresAt }] of this.#entries) {
      if (expiresAt > now && (this.#bytes <= this.bounds.maxBytes || this.size === 1)) {
        this.#timer = setTimeout(() => this.#trim(), Math.min(expiresAt - now, LONGEST_TIMER_MS)).unref()
        return
      }
      this.#remove(id)
    }
  }
}
