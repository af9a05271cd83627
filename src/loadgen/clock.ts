/** Milliseconds since a moment on the system's monotonic clock, which the coordinator and its workers all read. */
export class Clock {
  readonly #offset: number

  constructor(readonly epochNs: bigint = process.hrtime.bigint()) {
    // `performance.now` is that clock too, and reading it makes no bigint. The best of a few tries finds its origin.
    const tries = Array.from({ length: 8 }, () => Number(process.hrtime.bigint() - epochNs) / 1e6 - performance.now())
    this.#offset = Math.max(...tries)
  }

  now(): number {
    return performance.now() + this.#offset
  }

  nanosecondsOf(time: number): bigint {
    return this.epochNs + BigInt(Math.round(time * 1e6))
  }
}
