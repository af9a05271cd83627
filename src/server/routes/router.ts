import { unescape as unescapePath } from 'node:querystring'

export type Method = 'GET' | 'POST' | 'DELETE'

export interface Addressed {
  method: Method
  /** `{id}` stands for a part of the path, which may hold slashes, as the names of models do. */
  path: string
}

export interface Match<Entry> {
  /** Those of the path, one for each method. */
  entries: Entry[]
  id: string
}

/** Finds routes by path. A closing slash makes no difference. */
export class Router<Entry extends Addressed> {
  readonly #exact = new Map<string, Match<Entry>>()
  readonly #templates: { before: string; after: string; entries: Entry[] }[] = []

  constructor(all: readonly Entry[]) {
    for (const path of new Set(all.map((entry) => entry.path))) {
      const entries = all.filter((entry) => entry.path === path)
      const [before, after] = path.split('{id}')
      if (after === undefined) this.#exact.set(path, { entries, id: '' })
      else this.#templates.push({ before: before!, after, entries })
    }
    // A template that ends in its id also fits the paths of those that go on.
    this.#templates.sort((a, b) => b.after.length - a.after.length)
  }

  find(path: string): Match<Entry> | undefined {
    const bare = path.length > 1 && path.endsWith('/') ? path.slice(0, -1) : path
    const exact = this.#exact.get(bare)
    if (exact !== undefined) return exact
    for (const { before, after, entries } of this.#templates) {
      if (bare.length <= before.length + after.length || !bare.startsWith(before) || !bare.endsWith(after)) continue
      return { entries, id: unescapePath(bare.slice(before.length, bare.length - after.length)) }
    }
    return undefined
  }
}
