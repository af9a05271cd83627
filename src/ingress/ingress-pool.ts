import { Piscina } from 'piscina'
import { messageOf } from '../core/errors.js'
import type { IngressSetup } from './ingress-thread.js'
import type { IngressJob, IngressResult } from './job.js'
import { JobQueue } from './job-queue.js'

/** The worker threads that parse, check, template and tokenize. */
export class IngressPool {
  readonly jobs: JobQueue
  /** Settles once every worker has loaded the tokenizer. */
  readonly ready: Promise<void>
  readonly #pool: Piscina<IngressJob, IngressResult>

  constructor(setup: IngressSetup, workers: number) {
    this.#pool = new Piscina({
      filename: new URL('./ingress-thread.js', import.meta.url).href,
      workerData: setup,
      minThreads: workers,
      maxThreads: workers,
      // By default an idle worker blocks in Atomics.wait, where it would never see the shutdown signal.
      atomics: 'disabled',
      recordTiming: false,
      execArgv: [],
    })
    this.jobs = new JobQueue(workers, (job) => this.#run(job))
    this.ready = new Promise((resolve, reject) => {
      let loaded = 0
      this.#pool.on('message', () => ++loaded === workers && resolve()).on('error', reject)
    })
  }

  /** Call it with the stopping signal, so that the workers that end on it are not replaced. */
  async join(): Promise<void> {
    await this.#pool.close({ force: true })
  }

  async #run(job: IngressJob): Promise<IngressResult> {
    try {
      return await this.#pool.run(job, { transferList: [job.body.buffer as ArrayBuffer] })
    } catch (error) {
      const message = `A tokenizer worker failed: ${messageOf(error)}`
      return { type: 'fault', fault: { code: 'internal_error', message } }
    }
  }
}
