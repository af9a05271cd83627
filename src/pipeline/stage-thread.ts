import { Worker } from 'node:worker_threads'
import type { Doorbell } from '../core/doorbell.js'
import { messageOf, TokenductError } from '../core/errors.js'
import { createMailbox, type Packed, type Sender } from '../core/mailbox.js'
import type { StageNotice } from '../core/messages.js'
import type { ShutdownSignal } from '../core/shutdown-signal.js'
import type { StageData } from '../core/stage-loop.js'
import type { StageLink } from './stages.js'

export interface StageThreadOptions<Report> {
  name: string
  entry: URL
  setup: unknown
  bell: Doorbell
  shutdown: ShutdownSignal
  onReport(report: Report): void
  /** The thread had started, and ended without being told to. */
  onDeath(error: Error): void
}

/** The I/O thread's hold on the scheduler's thread or a shard's. */
export class StageThread<Message, Info, Report> implements StageLink<Message> {
  readonly name: string
  #mail: Sender<Message> | undefined
  #exited: Promise<unknown> = Promise.resolve()

  constructor(private readonly options: StageThreadOptions<Report>) {
    this.name = options.name
    options.shutdown.wakes(options.bell)
  }

  get unreadBytes(): number {
    return this.#mail?.unreadBytes ?? 0
  }

  start(): Promise<Info> {
    const { name, entry, setup, bell, shutdown, onReport, onDeath } = this.options
    const { sender, end } = createMailbox<Message>()
    const workerData: StageData<unknown> = { setup, mail: end, bell: bell.memory, shutdown: shutdown.memory }
    // The host program's own flags, such as --input-type or an inspector port, must not apply to our threads.
    const worker = new Worker(entry, { name, workerData, transferList: [end.port], execArgv: [] })
    this.#mail = sender
    this.#exited = new Promise((resolve) => worker.once('exit', resolve))
    return new Promise((resolve, reject) => {
      let started = false
      let cause: unknown = 'it ended unasked'
      worker.on('message', (notice: StageNotice<Info, Report>) => {
        if (notice.type === 'report') return onReport(notice.report)
        if (notice.type === 'cannot-start') return reject(new TokenductError(notice.fault.code, notice.fault.message))
        started = true
        resolve(notice.info)
      })
      worker.on('error', (error) => {
        cause = error
      })
      worker.on('exit', () => {
        const error = new Error(`The ${name} thread died: ${messageOf(cause)}`, { cause })
        if (!started) reject(error)
        else if (!shutdown.stopping) onDeath(error)
      })
    })
  }

  post(message: Packed<Message>): void {
    this.#mail?.post(message)
  }

  wake(): void {
    this.options.bell.ring()
  }

  /** Resolves when the thread has ended, which it does by itself on the stopping signal. */
  async join(): Promise<void> {
    await this.#exited
  }
}
