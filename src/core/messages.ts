// Every control message that crosses between the stages. Tokens travel in step frames, and text in output batches.
import type { Fault } from './errors.js'
import type { Progress } from './progress.js'
import type { Seat } from './request-board.js'
import type { RequestKey } from './request-key.js'
import type { Sampling } from './sampling.js'

/** A validated request, as the scheduler needs it. Choice `c` continues prompt `floor(c / choicesPerPrompt)`. */
export interface Submission {
  type: 'submit'
  key: RequestKey
  seat: Seat
  cacheSalt: string
  prompts: { ids: Uint32Array; maxTokens: number }[]
  choicesPerPrompt: number
  /** Its seed is the request's; each choice derives its own. */
  sampling: Sampling
  stopIds: number[]
  minTokens: number
  ignoreEos: boolean
}

export type SchedulerMessage = Submission | { type: 'end-choice'; key: RequestKey; choice: number }

/** Where a choice's visible text ends, and what of it shows. */
export interface TextRules {
  stops: string[]
  includeStop: boolean
  minTokens: number
  skipSpecialTokens: boolean
}

/** How a reply is framed for its connection. */
export type WireSpec = { kind: 'http' } | { kind: 'websocket'; id: string; isBinary: boolean }

/** A validated request, as its shard needs it. */
export interface ReplySpec {
  type: 'open'
  key: RequestKey
  seat: Seat
  dialect: 'chat' | 'completions'
  wire: WireSpec
  model: string
  fingerprint: string
  /** In seconds since 1970. */
  created: number
  stream: boolean
  includeUsage: boolean
  returnTokenIds: boolean
  /** `ids` is the whole prompt with `returnTokenIds`, else just enough of its end for the text to continue it. */
  prompts: { ids: Uint32Array; length: number }[]
  choicesPerPrompt: number
  rules: TextRules
  /** The `stop_reason` of each stop id that the request named. */
  stopReasons: [id: number, reason: string | number][]
}

export type ShardMessage =
  | ReplySpec
  /** The client has gone: forget the request. */
  | { type: 'close'; key: RequestKey }
  /** No more tokens will come: send the text so far, and end. */
  | { type: 'interrupt'; key: RequestKey }

/** The scheduler gave these requests up. */
export interface SchedulerReport {
  seats: Seat[]
  fault: Fault
}

export interface ShardReport {
  batches: ArrayBuffer[]
  /** Choices that met a stop string while their request goes on. */
  endedChoices: { key: RequestKey; choice: number }[]
}

/** What a stage has to say while it starts. */
export type StartNews =
  { type: 'progress'; progress: Progress } | { type: 'log'; level: 'info' | 'warn'; message: string }

/** What a stage's thread tells the I/O thread. */
export type StageNotice<Info, Report> =
  | StartNews
  | { type: 'ready'; info: Info }
  | { type: 'cannot-start'; fault: Fault }
  | { type: 'report'; report: Report }
