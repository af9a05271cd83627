/** What a choice's text must be. `schema` is a JSON Schema, as text, all of whose keywords can be enforced. */
export type GrammarSpec = { kind: 'json-schema'; schema: string }
