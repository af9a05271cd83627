import { type Options, Packr } from 'msgpackr'
import { type Fault, statusOf } from '../core/errors.js'
import type { WireSpec } from '../core/messages.js'
import { frameOf } from '../core/websocket-frames.js'
import { errorBody } from './openai/error.js'

/** How the fast lane is to write an event. native/egress/event_template.h has the same numbers. */
export const Framing = { json: 0, jsonFrame: 1, messagePackFrame: 2 } as const
export type Framing = (typeof Framing)[keyof typeof Framing]

/** Frames a dialect's events and replies as the bytes that a connection takes. */
export interface Wire {
  readonly framing: Framing
  event(data: object): Uint8Array
  /** Ends a stream or, with `data`, is a whole reply. */
  done(data?: object): Uint8Array
  /** Ends a stream that has begun. */
  error(fault: Fault): Uint8Array
  /** An event's bytes before and after the last string in it that equals `mark`, without any frame header. */
  cutAround(data: object, mark: string): [before: Uint8Array, after: Uint8Array]
}

type Encode = (value: unknown) => Buffer

const json: Encode = (value) => Buffer.from(JSON.stringify(value))
// msgpackr documents `skipValues`, which leaves fields out as JSON does, but does not declare it.
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined] } as Options)
const messagePack: Encode = (value) => packr.pack(value)

function cut(whole: Buffer, part: Buffer): [Uint8Array, Uint8Array] {
  const at = whole.lastIndexOf(part)
  return [whole.subarray(0, at), whole.subarray(at + part.length)]
}

const serverSentEvent = (data: object): string => `data: ${JSON.stringify(data)}\n\n`
const DONE = 'data: [DONE]\n\n'

export const httpWire: Wire = {
  framing: Framing.json,
  event: (data) => Buffer.from(serverSentEvent(data)),
  done: (data) => (data === undefined ? Buffer.from(DONE) : json(data)),
  error: (fault) => Buffer.from(serverSentEvent(errorBody(fault)) + DONE),
  cutAround: (data, mark) => cut(Buffer.from(serverSentEvent(data)), json(mark)),
}

/** `id` is null for an error that belongs to no request. */
export function webSocketWire(id: string | null, isBinary: boolean): Wire {
  const encode = isBinary ? messagePack : json
  const frame = (message: object): Uint8Array => frameOf(encode(message), isBinary)
  return {
    framing: isBinary ? Framing.messagePackFrame : Framing.jsonFrame,
    event: (data) => frame({ type: 'chunk', id, data }),
    done: (data) => frame({ type: 'done', id, data }),
    error: (fault) => frame({ type: 'error', id, status: statusOf(fault), ...errorBody(fault) }),
    cutAround: (data, mark) => cut(encode({ type: 'chunk', id, data }), encode(mark)),
  }
}

export const createWire = (spec: WireSpec): Wire =>
  spec.kind === 'http' ? httpWire : webSocketWire(spec.id, spec.isBinary)

/**
 * Makes a map fit for either encoding, with its keys in order. A plain object will not do for keys that a vocabulary
 * chooses: it moves "7" to the front, and "__proto__", "constructor" and "toJSON" change how it is encoded.
 */
export const wireMap = <Value>(map: Map<string, Value>): object =>
  Object.assign(map, { toJSON: () => new Proxy(Object.fromEntries(map), { ownKeys: () => [...map.keys()] }) })
