import { type Balance, type Claim, type Entry, type Ledger, type LimitName, MINUTE_MS } from './ledger.js'

interface Account extends Claim {
  at: number
  readonly claims: Map<string, Claim>
}

const NO_CLAIM: Claim = { requests: 0, tokens: 0, held: 0 }

const drained = (spent: number, limit: number | undefined, elapsedMs: number): number =>
  limit === undefined ? 0 : Math.max(0, spent - (limit * elapsedMs) / MINUTE_MS)

function limitPassed(account: Account, { step, key, claim }: Entry): LimitName | undefined {
  const passes = (total: number, limit: number | undefined): boolean => limit !== undefined && total > limit
  if (step === 'enter') {
    if (passes(account.requests + claim.requests, key.requestsPerMinute)) return 'requests'
    if (passes(account.claims.size + 1, key.maxConcurrent)) return 'concurrency'
  }
  const tokens = account.tokens + account.held + claim.tokens + claim.held
  return step === 'charge' && passes(tokens, key.tokensPerMinute) ? 'tokens' : undefined
}

/** One process's accounts, one for each key that has had limits. `ledger-script.ts` is its twin. */
export class MemoryLedger implements Ledger {
  readonly #accounts = new Map<string, Account>()

  constructor(private readonly now: () => number = () => performance.now()) {}

  post(entry: Entry): Balance {
    const { step, id, claim } = entry
    const account = this.#accountOf(entry)
    const refusedBy = limitPassed(account, entry)
    if (refusedBy === undefined) {
      const before = account.claims.get(id) ?? NO_CLAIM
      account.requests = Math.max(0, account.requests + claim.requests - before.requests)
      account.tokens = Math.max(0, account.tokens + claim.tokens - before.tokens)
      account.held += claim.held - before.held
      if (step === 'settle') account.claims.delete(id)
      else account.claims.set(id, claim)
    }
    return { refusedBy, requests: account.requests, tokens: account.tokens, held: account.held }
  }

  #accountOf({ key }: Entry): Account {
    const now = this.now()
    let account = this.#accounts.get(key.name)
    if (account === undefined) {
      account = { ...NO_CLAIM, at: now, claims: new Map() }
      this.#accounts.set(key.name, account)
    }
    account.requests = drained(account.requests, key.requestsPerMinute, now - account.at)
    account.tokens = drained(account.tokens, key.tokensPerMinute, now - account.at)
    account.at = now
    return account
  }
}
