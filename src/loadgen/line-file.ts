import fs from 'node:fs'
import type { Clock } from './clock.js'

const FLUSH_CHARACTERS = 64 * 1024

/** Writes lines in large pieces, so that a log costs the run next to nothing. */
export class LineFile {
  readonly #descriptor: number
  #pending = ''

  constructor(file: string) {
    this.#descriptor = fs.openSync(file, 'w')
  }

  add(line: string): void {
    this.#pending += `${line}\n`
    if (this.#pending.length >= FLUSH_CHARACTERS) this.#flush()
  }

  close(): void {
    this.#flush()
    fs.closeSync(this.#descriptor)
  }

  #flush(): void {
    fs.writeFileSync(this.#descriptor, this.#pending)
    this.#pending = ''
  }
}

/** What happened to each request, and when. Every cell is our own number or word, so none needs quoting. */
export class EventLog extends LineFile {
  constructor(
    file: string,
    private readonly clock: Clock,
  ) {
    super(file)
    this.add('request_id,timestamp_ns,event')
  }

  record(id: number, time: number, event: string): void {
    this.add(`${id},${this.clock.nanosecondsOf(time)},${event}`)
  }
}
