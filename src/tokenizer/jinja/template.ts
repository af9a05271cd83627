// Compiles a template to closures. @huggingface/jinja parses it, but its interpreter is not used: it gives values
// JavaScript's meaning where transformers has Python's, and it cannot say which text came from a client.
import { compileCall, compileExpression, compileFilter, Scope } from './expressions.js'
import { GLOBALS } from './globals.js'
import { toStr } from './printing.js'
import { type Expression, type ForLoop, type Keyword, type Name, parseTemplate, type Statement } from './syntax.js'
import { type Text, TextBuilder } from './text.js'
import { type Callable, expected, isTrue, itemsOf, Loop, Namespace, Tuple, type Value } from './values.js'

export type Template = (variables: Map<string, Value>) => Text

/** Gives the jump out of a loop that the statement asks for, if any. */
type Run = (scope: Scope, out: TextBuilder) => 'Break' | 'Continue' | undefined
type Assign = (scope: Scope, value: Value) => void

function compileBlock(statements: readonly Statement[]): Run {
  const runs = statements.filter(({ type }) => type !== 'Comment').map(compileStatement)
  return (scope, out) => {
    for (const run of runs) {
      const jump = run(scope, out)
      if (jump !== undefined) return jump
    }
    return undefined
  }
}

/** A block whose output is a value. What it sets stays inside it. */
function compileCapture(statements: readonly Statement[]): (scope: Scope) => Text {
  const run = compileBlock(statements)
  return (scope) => {
    const out = new TextBuilder()
    run(new Scope(scope), out)
    return out.build()
  }
}

function compileTarget(target: Expression): Assign {
  if (target.type === 'Identifier') return (scope, value) => void scope.variables.set(target.value, value)
  if (target.type === 'TupleLiteral') {
    const parts = target.value.map(compileTarget)
    return (scope, value) => {
      const items = itemsOf(value)
      if (items.length !== parts.length) throw new Error(`cannot unpack ${items.length} values into ${parts.length}`)
      for (const [index, assign] of parts.entries()) assign(scope, items[index])
    }
  }
  if (target.type !== 'MemberExpression' || target.property.type !== 'Identifier') {
    throw new Error('only a name or a field of a namespace can be set')
  }
  const [evaluate, field] = [compileExpression(target.object), target.property.value]
  return (scope, value) => {
    const object = evaluate(scope)
    if (object instanceof Namespace) object.fields.set(field, value)
    else expected('a namespace to set a field of', object)
  }
}

function compileLoop({ loopvar, iterable, body, defaultBlock }: ForLoop): Run {
  const isFiltered = iterable.type === 'SelectExpression'
  const source = compileExpression(isFiltered ? iterable.lhs : iterable)
  const condition = isFiltered ? compileExpression(iterable.test) : undefined
  const [assign, runBody, runIfEmpty] = [compileTarget(loopvar), compileBlock(body), compileBlock(defaultBlock)]
  const scopeWith = (outer: Scope, item: Value): Scope => {
    const scope = new Scope(outer)
    assign(scope, item)
    return scope
  }
  return (outer, out) => {
    const all = itemsOf(source(outer))
    const items = condition ? all.filter((item) => isTrue(condition(scopeWith(outer, item)))) : all
    for (let index = 0; index < items.length; index++) {
      const scope = scopeWith(outer, items[index])
      scope.variables.set('loop', new Loop(items, index))
      if (runBody(scope, out) === 'Break') break
    }
    return items.length === 0 ? runIfEmpty(new Scope(outer), out) : undefined
  }
}

function compileMacro(declared: readonly (Name | Keyword)[], body: readonly Statement[]): (outer: Scope) => Callable {
  const capture = compileCapture(body)
  const parameters = declared.map((node) =>
    node.type === 'Identifier'
      ? { name: node.value }
      : { name: node.key.value, fallback: compileExpression(node.value) },
  )
  return (outer) => (args, keywords) => {
    const scope = new Scope(outer)
    const rest = new Map(keywords)
    for (const [index, { name, fallback }] of parameters.entries()) {
      const value = index < args.length ? args[index] : rest.has(name) ? rest.get(name) : fallback?.(scope)
      scope.variables.set(name, value)
      rest.delete(name)
    }
    if (rest.delete('caller')) scope.variables.set('caller', keywords.get('caller'))
    if (!scope.variables.has('kwargs')) scope.variables.set('kwargs', rest)
    scope.variables.set('varargs', Tuple.from(args.slice(parameters.length)))
    return capture(scope)
  }
}

const printing =
  (evaluate: (scope: Scope) => Value): Run =>
  (scope, out) =>
    void out.add(toStr(evaluate(scope)))

function compileStatement(node: Statement): Run {
  switch (node.type) {
    case 'If': {
      const [test, body, alternate] = [
        compileExpression(node.test),
        compileBlock(node.body),
        compileBlock(node.alternate),
      ]
      return (scope, out) => (isTrue(test(scope)) ? body(scope, out) : alternate(scope, out))
    }
    case 'For':
      return compileLoop(node)
    case 'Set': {
      const assign = compileTarget(node.assignee)
      const evaluate = node.value ? compileExpression(node.value) : compileCapture(node.body)
      return (scope) => void assign(scope, evaluate(scope))
    }
    case 'Macro': {
      const define = compileMacro(node.args, node.body)
      return (scope) => void scope.variables.set(node.name.value, define(scope))
    }
    case 'CallStatement': {
      const [call, defineCaller] = [compileCall(node.call), compileMacro(node.callerArgs ?? [], node.body)]
      return printing((scope) => call(scope, defineCaller(scope)))
    }
    case 'FilterStatement':
      return printing(compileFilter(node.filter, compileCapture(node.body)))
    case 'Break':
    case 'Continue': {
      const jump = node.type
      return () => jump
    }
    default:
      return printing(compileExpression(node as Expression))
  }
}

const globalScope = new Scope(undefined, GLOBALS)

export function compileTemplate(source: string): Template {
  const capture = compileCapture(parseTemplate(source))
  return (variables) => capture(new Scope(globalScope, variables))
}
