/** What a choice's text must be. `schema` is a JSON Schema, as text, all of whose keywords can be enforced. */
export type GrammarSpec = { kind: 'json-schema'; schema: string; ebnf?: string }

/** How a choice may end once its text is complete. When nothing more can follow, it ends whatever these say. */
export interface Endings {
  eosIds: number[]
  stopIds: number[]
  minTokens: number
  ignoreEos: boolean
}

/** What a request needs of a grammar thread. */
export interface GrammarOrder {
  /** Equal for requests that may share one compiled grammar. */
  key: string
  spec: GrammarSpec
  choices: number
  endings: Endings
}
