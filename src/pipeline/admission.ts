import type { Fault } from '../core/errors.js'
import type { Stages } from './stages.js'

export interface AdmissionLimits {
  maxRequests: number
  maxInflightBytes: number
}

/** A request this small is bounded by the count alone, so that large ones cannot shut it out. */
const SMALL_REQUEST_BYTES = 64 * 1024
/** Mail that a stalled stage may leave unread, though its requests have gone, before it is given no more. */
const MOST_UNREAD_BYTES = 2 ** 28

export function backlogOf({ scheduler, shards }: Stages): Fault | undefined {
  const unread = shards.reduce((sum, shard) => sum + shard.unreadBytes, scheduler.unreadBytes)
  if (unread < MOST_UNREAD_BYTES) return undefined
  return { code: 'overloaded', message: 'The engine has fallen too far behind to be given more requests' }
}

/** Counts the requests in flight and their bytes, and refuses what would pass a limit. */
export class Admission {
  #count = 0
  #heldBytes = 0

  constructor(private readonly limits: AdmissionLimits) {}

  get heldBytes(): number {
    return this.#heldBytes
  }

  /** Takes a place, unless it refuses. Nothing is set aside for the announced bytes. */
  enter(_tenant: string, announcedBytes: number): Fault | undefined {
    const refusal = this.#lackOfPlace() ?? this.#lackOfRoom(0, announcedBytes)
    if (refusal === undefined) this.#count++
    return refusal
  }

  /** Changes what a request counts as holding, unless there is no room for that. */
  hold(_tenant: string, from: number, to: number): Fault | undefined {
    const refusal = this.#lackOfRoom(from, to)
    if (refusal === undefined) this.#heldBytes += to - from
    return refusal
  }

  leave(_tenant: string, heldBytes: number): void {
    this.#count--
    this.#heldBytes -= heldBytes
  }

  #lackOfPlace(): Fault | undefined {
    const { maxRequests } = this.limits
    if (this.#count < maxRequests) return undefined
    return { code: 'overloaded', message: `The server is at its limit of ${maxRequests} requests (--max-requests)` }
  }

  /** A request that is alone always has room, or it would be told to retry what could never work. */
  #lackOfRoom(from: number, to: number): Fault | undefined {
    const { maxInflightBytes } = this.limits
    const others = this.#heldBytes - from
    if (to <= Math.max(from, SMALL_REQUEST_BYTES) || others === 0 || others + to <= maxInflightBytes) return undefined
    const message = `The request needs ${to} bytes, and others hold ${others} of the ${maxInflightBytes} (--max-inflight-bytes)`
    return { code: 'overloaded', message }
  }
}
