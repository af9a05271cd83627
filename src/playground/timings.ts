import type { Usage } from '../client/client.js'
import { counted, figure } from './dom.js'

/** A reply's pace, as this page sees it. */
export class Timings {
  readonly #sentAt = performance.now()
  #first: { at: number; tokens: number } | undefined
  #lastAt = 0
  #tokens = 0
  #usage: Usage | undefined

  take(tokens: number, usage: Usage | undefined): void {
    this.#usage ??= usage
    if (tokens === 0) return
    this.#lastAt = performance.now()
    this.#first ??= { at: this.#lastAt, tokens }
    this.#tokens += tokens
  }

  get parts(): string[] {
    const [first, usage] = [this.#first, this.#usage]
    const parts = [counted(usage?.completion_tokens ?? this.#tokens, 'token')]
    if (first) parts.push(`first in ${figure(first.at - this.#sentAt)} ms`)
    if (first && this.#lastAt > first.at)
      parts.push(`${figure((1000 * (this.#tokens - first.tokens)) / (this.#lastAt - first.at))} tokens/s`)
    if (usage)
      parts.push(`${figure(usage.prompt_tokens_details.cached_tokens)} of ${figure(usage.prompt_tokens)} cached`)
    return parts
  }
}
