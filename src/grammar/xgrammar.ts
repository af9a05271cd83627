import fs from 'node:fs'
import { createRequire } from 'node:module'
import { compileFunction } from 'node:vm'
import type * as Library from '@mlc-ai/web-xgrammar/lib/xgrammar.js'

export type Xgrammar = typeof Library
export type { CompiledGrammar, GrammarCompiler, GrammarMatcher } from '@mlc-ai/web-xgrammar/lib/xgrammar.js'

/**
 * A new instance of the library, with a heap of its own. The package is a CommonJS bundle that calls itself an ES
 * module, so Node can neither import nor require it. It gives the reason for an error only by printing it.
 */
export function loadXgrammar(print: (line: string) => void = () => {}): Xgrammar {
  const require = createRequire(import.meta.url)
  const filename = require.resolve('@mlc-ai/web-xgrammar')
  const scope = { exports: {}, module: {}, require, __filename: filename, console: { log: print, error: print } }
  // Its one dynamic import is of a built-in, which code that is compiled this way can only require.
  const source = fs.readFileSync(filename, 'utf8').replace(/await import\((['"]module['"])\)/, 'require($1)')
  compileFunction(source, Object.keys(scope), { filename })(...Object.values(scope))
  return scope.exports as Xgrammar
}
