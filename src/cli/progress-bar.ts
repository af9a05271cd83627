const BAR_COLUMNS = 24
const LIVE_INTERVAL_MS = 100
const PLAIN_INTERVAL_MS = 5000

export interface ProgressOutput {
  isTTY?: boolean
  columns?: number
  write(text: string): unknown
}

export const formatBytes = (bytes: number): string =>
  bytes >= 1e9 ? `${(bytes / 1e9).toFixed(2)} GB` : `${(bytes / 1e6).toFixed(1)} MB`

/** A line that redraws itself on a terminal, and a plain line now and then in a log. */
export class ProgressBar {
  readonly #format: (amount: number) => string
  readonly #output: ProgressOutput
  readonly #now: () => number
  #drawnAt = Number.NEGATIVE_INFINITY
  #finishedAt: number | undefined
  #lineIsOpen = false

  constructor(format: (amount: number) => string, output: ProgressOutput = process.stderr, now = Date.now) {
    this.#format = format
    this.#output = output
    this.#now = now
  }

  /** With no total, it shows only the amount done. */
  update(label: string, done: number, total: number | undefined): void {
    const isLive = this.#output.isTTY === true && process.env.TERM !== 'dumb'
    const isFinished = total !== undefined && done >= total
    const isDue = this.#now() - this.#drawnAt >= (isLive ? LIVE_INTERVAL_MS : PLAIN_INTERVAL_MS)
    if (isFinished ? this.#finishedAt === total : !isDue) return
    this.#drawnAt = this.#now()

    const share = isFinished ? 1 : done / (total ?? Number.POSITIVE_INFINITY)
    const amount = this.#format(done)
    const figures = total === undefined ? amount : `${Math.floor(share * 100)}% ${amount} of ${this.#format(total)}`
    if (isLive) {
      const bar = '#'.repeat(Math.floor(share * BAR_COLUMNS)).padEnd(BAR_COLUMNS, '-')
      // A line that wraps cannot be redrawn.
      const line = `${total === undefined ? '' : `[${bar}] `}${figures}  ${label}`.slice(
        0,
        (this.#output.columns || 80) - 1,
      )
      this.#output.write(`\r${line}\x1b[K`)
      this.#lineIsOpen = true
    } else this.#output.write(`${label}: ${figures}\n`)
    if (!isFinished) return
    this.#finishedAt = total
    this.end()
  }

  /** Leaves the cursor on a fresh line, so that what follows does not run into the bar. */
  end(): void {
    if (this.#lineIsOpen) this.#output.write('\n')
    this.#lineIsOpen = false
  }
}
