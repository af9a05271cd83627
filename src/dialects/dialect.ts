/** A stretch of one choice's output. `ids` is there only when the request asked for them. */
export interface Piece {
  text: string
  ids?: number[] | undefined
}

export interface Ending {
  finishReason: 'stop' | 'length'
  /** The stop string or stop id that the request named and that matched. */
  stopReason: string | number | null
}

export interface Usage {
  promptTokens: number
  /** Those of the prompt tokens that came from the prefix cache. */
  cachedTokens: number
  completionTokens: number
}

/** How one API words the reply to one request. */
export interface Dialect {
  /** The event that must come before a choice's text, if any. */
  opening(choice: number): object | undefined
  event(choice: number, piece: Piece, ending?: Ending): object
  usageEvent(usage: Usage): object
  whole(choices: readonly (Piece & Ending)[], usage: Usage): object
}
