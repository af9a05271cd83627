import type { StageTimings, TokenCounts } from '../core/request-summary.js'

/** Gathers one request's counts and times, a few times in its life and never for a token. */
export class RequestMeter {
  readonly tokens: TokenCounts = { prompt: 0, cached: 0, output: 0 }
  readonly timings: StageTimings = { total: 0 }
  readonly #admittedAt: number
  /** When the stage that it is in began. */
  #since: number

  constructor(private readonly now: () => number) {
    this.#admittedAt = this.#since = now()
  }

  uploaded(): void {
    this.timings.upload = this.now() - this.#admittedAt
  }

  enterStage(): void {
    this.#since = this.now()
  }

  /** A request may pass through a worker several times. */
  leaveIngress(workMs: number): void {
    const { timings } = this
    timings.ingress = (timings.ingress ?? 0) + workMs
    timings.ingressWait = (timings.ingressWait ?? 0) + Math.max(0, this.now() - this.#since - workMs)
  }

  finish(): StageTimings {
    this.timings.total = this.now() - this.#admittedAt
    return this.timings
  }
}
