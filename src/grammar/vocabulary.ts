import type { AddedToken, TokenTable } from '../tokenizer/codec.js'

export interface VocabularySource {
  table: TokenTable
  /** Ids that are markers and not text, whether or not the tokenizer calls them special. */
  controlIds: number[]
}

/** Some tokenizers keep runs of white space among their added tokens. */
export const controlIdsOf = (added: readonly AddedToken[]): number[] =>
  added.filter(({ special, content }) => special || /[^\s▁]/.test(content)).map(({ id }) => id)

/** UTF-8 as a machine. 0 lies between characters; each other state has its next byte's range, and where that leads. */
const CONTINUATIONS = [
  [0x80, 0xbf, 0],
  [0x80, 0xbf, 1],
  [0x80, 0xbf, 2],
  [0xa0, 0xbf, 1],
  [0x80, 0x9f, 1],
  [0x90, 0xbf, 2],
  [0x80, 0x8f, 2],
] as const
const BROKEN = -1

function afterByte(state: number, byte: number): number {
  if (state > 0) {
    const [low, high, next] = CONTINUATIONS[state - 1]!
    return byte >= low && byte <= high ? next : BROKEN
  }
  if (byte < 0x80) return 0
  if (byte < 0xc2 || byte > 0xf4) return BROKEN
  if (byte < 0xe0) return 1
  if (byte < 0xf0) return byte === 0xe0 ? 4 : byte === 0xed ? 5 : 2
  return byte === 0xf0 ? 6 : byte === 0xf4 ? 7 : 3
}

/** The tokens that may stand in a grammar's text. xgrammar lets overlong forms and surrogates pass, so UTF-8 is held here. */
export class Vocabulary {
  /** Empty for an id that is not text. */
  readonly tokens: Uint8Array[]
  /** What a parser reads of each id, markers included. */
  readonly table: TokenTable
  readonly #masks: Uint32Array[] = []

  constructor({ table, controlIds }: VocabularySource) {
    const { bytes, offsets, special } = table
    this.table = table
    const control = new Set(controlIds)
    this.tokens = Array.from({ length: offsets.length - 1 }, (_, id) =>
      bytes.subarray(offsets[id], special[id] || control.has(id) ? offsets[id] : offsets[id + 1]),
    )
  }

  isText(id: number): boolean {
    return (this.tokens[id]?.length ?? 0) > 0
  }

  stateAfter(state: number, id: number): number {
    const token = this.tokens[id]!
    let next = state
    for (let at = 0; at < token.length && next !== BROKEN; at++) next = afterByte(next, token[at]!)
    return next
  }

  /** The tokens that keep the text valid UTF-8. */
  maskIn(state: number): Uint32Array {
    this.#masks[state] ??= this.#buildMask(state)
    return this.#masks[state]
  }

  #buildMask(state: number): Uint32Array {
    const mask = new Uint32Array(Math.ceil(this.tokens.length / 32))
    for (let id = 0; id < this.tokens.length; id++) {
      if (this.isText(id) && this.stateAfter(state, id) !== BROKEN) mask[id >> 5]! |= 1 << id
    }
    return mask
  }
}
