import type { IngressJob, IngressResult } from './job.js'

export interface QueuedJob {
  job: IngressJob
  /** Called exactly once, unless the job is withdrawn first. */
  done(result: IngressResult): void
}

/** Past this, a body keeps a worker for more than a few milliseconds. */
const LARGE_BODY_BYTES = 256 * 1024

const isLarge = ({ job }: QueuedJob): boolean => job.body.length > LARGE_BODY_BYTES

/** Decides which job a free worker takes. Large bodies never hold every worker, so short ones do not wait for them. */
export class JobQueue {
  readonly #small = new Set<QueuedJob>()
  readonly #large = new Set<QueuedJob>()
  #running = 0
  #runningLarge = 0
  #lastWasLarge = false

  constructor(
    private readonly workers: number,
    /** Never rejects. */
    private readonly run: (job: IngressJob) => Promise<IngressResult>,
  ) {}

  add(queued: QueuedJob): void {
    ;(isLarge(queued) ? this.#large : this.#small).add(queued)
    this.#dispatch()
  }

  /** False when a worker has the job already. */
  withdraw(queued: QueuedJob): boolean {
    return this.#small.delete(queued) || this.#large.delete(queued)
  }

  #dispatch(): void {
    while (this.#running < this.workers) {
      // The two kinds take turns, so that neither starves the other.
      const mayRunLarge = this.#runningLarge < Math.max(1, this.workers - 1) && this.#large.size > 0
      const large = mayRunLarge && (this.#small.size === 0 || !this.#lastWasLarge)
      const [queued] = large ? this.#large : this.#small
      if (queued === undefined) return
      this.withdraw(queued)
      this.#lastWasLarge = large
      this.#running++
      this.#runningLarge += Number(large)
      void this.run(queued.job).then((result) => {
        this.#running--
        this.#runningLarge -= Number(large)
        this.#dispatch()
        queued.done(result)
      })
    }
  }
}
