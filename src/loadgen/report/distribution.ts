import { createHistogram } from 'node:perf_hooks'

/** In milliseconds. */
export interface Percentiles {
  count: number
  min: number
  mean: number
  p50: number
  p90: number
  p95: number
  p99: number
  p99_9: number
  max: number
}

export const rounded = (value: number): number => Math.round(value * 1000) / 1000

/** Times in an HDR histogram, which holds any number of them in fixed memory, to three figures. */
export class Distribution {
  readonly #nanoseconds = createHistogram({ figures: 3 })

  add(milliseconds: number): void {
    this.#nanoseconds.record(Math.max(1, Math.round(milliseconds * 1e6)))
  }

  at(percentile: number): number {
    return rounded(this.#nanoseconds.percentile(percentile) / 1e6)
  }

  /** Null when there is nothing in it. */
  summarize(): Percentiles | null {
    const { count, min, mean, max } = this.#nanoseconds
    if (count === 0) return null
    const at = (percentile: number): number => this.at(percentile)
    const middle = { p50: at(50), p90: at(90), p95: at(95), p99: at(99), p99_9: at(99.9) }
    return { count, min: rounded(min / 1e6), mean: rounded(mean / 1e6), ...middle, max: rounded(max / 1e6) }
  }
}
