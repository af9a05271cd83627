export interface Swept {
  /** `now` is in milliseconds. */
  sweep(now: number): void
}

const INTERVAL_MS = 250

/** One timer for the timeouts of all connections, so that a write never touches a clock. It sleeps when there are none. */
export class Sweeper {
  readonly #watched = new Set<Swept>()
  #timer: NodeJS.Timeout | undefined

  add(item: Swept): void {
    this.#watched.add(item)
    this.#timer ??= setInterval(() => this.#sweep(), INTERVAL_MS).unref()
  }

  delete(item: Swept): void {
    this.#watched.delete(item)
  }

  #sweep(): void {
    const now = performance.now()
    for (const item of this.#watched) item.sweep(now)
    if (this.#watched.size > 0) return
    clearInterval(this.#timer)
    this.#timer = undefined
  }
}
