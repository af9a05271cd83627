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

  constructor(private readonly ledger: Ledger = new MemoryLedger()) {}

  permit(identity: Identity): Permit | undefined {
    const { requestsPerMinute, tokensPerMinute, maxConcurrent } = identity.key
    if ((requestsPerMinute ?? tokensPerMinute ?? maxConcurrent) === undefined) return undefined
    return new KeyPermit(this.ledger, identity, `${this.#replica}:${++this.#permits}`)
  }
}
