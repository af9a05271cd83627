import { randomBytes } from 'node:crypto'
import type { Permit } from '../../pipeline/caller.js'
import type { Identity } from '../api-key.js'
import { KeyPermit } from './key-permit.js'
import type { Ledger } from './ledger.js'
import { MemoryLedger } from './memory-ledger.js'

/** Each key's requests and tokens a minute, and its requests at once. */
export class Limiter {
  readonly #replica = randomBytes(9).toString('base64url')
  #permits = 0
  readonly #settlementsByKey = new Map<string, Set<Promise<void>>>()

  constructor(private readonly ledger: Ledger = new MemoryLedger()) {}

  permit(identity: Identity): Permit | undefined {
    const { name, requestsPerMinute, tokensPerMinute, maxConcurrent } = identity.key
    if ((requestsPerMinute ?? tokensPerMinute ?? maxConcurrent) === undefined) return undefined
    const settlements = this.#settlementsByKey.get(name) ?? new Set()
    this.#settlementsByKey.set(name, settlements)
    return new KeyPermit(this.ledger, identity, `${this.#replica}:${++this.#permits}`, settlements)
  }
}
