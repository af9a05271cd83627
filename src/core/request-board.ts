import { sharedWords } from './doorbell.js'

/** A request's place on the board. Slots are reused; the ticket tells one holder from the next. */
export interface Seat {
  slot: number
  ticket: number
}

export const Standing = { gone: 0, paused: 1, running: 2 } as const
export type Standing = (typeof Standing)[keyof typeof Standing]

const DEPARTURES = 0
const FIRST_SLOT = 1

/**
 * Carries aborts and credit from the I/O thread, its only writer, back to the stages. It is one shared word for each
 * request and not a queue, so it cannot fill: the ticket while the request has credit, its negative while it has
 * none, and anything else once the request is gone.
 */
export class RequestBoard {
  constructor(readonly memory: Int32Array) {}

  static withSlots(slots: number): RequestBoard {
    return new RequestBoard(sharedWords(FIRST_SLOT + slots))
  }

  /** Changes whenever a request leaves, so that a reader knows when to look over those that wait. */
  get departures(): number {
    return Atomics.load(this.memory, DEPARTURES)
  }

  standingOf(seat: Seat): Standing {
    const word = Atomics.load(this.memory, FIRST_SLOT + seat.slot)
    return word === seat.ticket ? Standing.running : word === -seat.ticket ? Standing.paused : Standing.gone
  }

  setCredit(seat: Seat, hasCredit: boolean): void {
    Atomics.store(this.memory, FIRST_SLOT + seat.slot, hasCredit ? seat.ticket : -seat.ticket)
  }

  remove(seat: Seat): void {
    Atomics.store(this.memory, FIRST_SLOT + seat.slot, 0)
    Atomics.add(this.memory, DEPARTURES, 1)
  }
}
