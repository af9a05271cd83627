import type { Fault } from '../core/errors.js'
import type { WireSpec } from '../core/messages.js'
import { errorBody } from './openai/error.js'

/** Frames a dialect's events and replies as the bytes that a connection takes. */
export interface Wire {
  event(data: object): Uint8Array
  /** Ends a stream or, with `data`, is a whole reply. */
  done(data?: object): Uint8Array
  /** Ends a stream that has begun. */
  error(fault: Fault): Uint8Array
  /** A string as it stands inside an event. */
  spell(text: string): Uint8Array
}

const serverSentEvent = (data: object): string => `data: ${JSON.stringify(data)}\n\n`
const DONE = 'data: [DONE]\n\n'

export const httpWire: Wire = {
  event: (data) => Buffer.from(serverSentEvent(data)),
  done: (data) => Buffer.from(data === undefined ? DONE : JSON.stringify(data)),
  error: (fault) => Buffer.from(serverSentEvent(errorBody(fault)) + DONE),
  spell: (text) => Buffer.from(JSON.stringify(text)),
}

export function createWire(spec: WireSpec): Wire {
  switch (spec.kind) {
    case 'http':
      return httpWire
  }
}
