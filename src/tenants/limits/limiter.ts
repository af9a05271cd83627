import { randomBytes } from 'node:crypto'
import type { Permit } from '../../pipeline/caller.js'
import type { Identity } from '../api-key.js'
import { KeyPermit, type PermitHome } from './key-permit.js'
import { type Ledger, type LimitName, MINUTE_MS } from './ledger.js'
import { MemoryLedger } from './memory-ledger.js'

/** Each key's requests and tokens a minute, and its requests at once. */
export class Limiter implements PermitHome {
  /** By this process, since it started. */
  readonly refusals: Record<LimitName, number> = { requests: 0, tokens: 0, concurrency: 0 }
  readonly #lastAsked = new Map<string, number>()
  readonly #replica = randomBytes(9).toString('base64url')
  #permits = 0

  constructor(readonly ledger: Ledger = new MemoryLedger()) {}

  /** Keys, with limits or without, that have asked this process for work in the last minute. */
  get activeKeys(): number {
    const since = performance.now() - MINUTE_MS
    for (const [name, at] of this.#lastAsked) if (at < since) this.#lastAsked.delete(name)
    return this.#lastAsked.size
  }

  permit(identity: Identity): Permit | undefined {
    const { name, requestsPerMinute, tokensPerMinute, maxConcurrent } = identity.key
    if (name !== '') this.#lastAsked.set(name, performance.now())
    if ((requestsPerMinute ?? tokensPerMinute ?? maxConcurrent) === undefined) return undefined
    return new KeyPermit(this, identity, `${this.#replica}:${++this.#permits}`)
  }

  noteRefusal(limit: LimitName): void {
    this.refusals[limit]++
  }
}
