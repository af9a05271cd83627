// Compiles expressions to closures.
import { Float } from '../../core/exact-json.js'
import { type Filter, filterNamed } from './filters.js'
import { attributeOf, itemOf, sliceOf } from './members.js'
import { OPERATORS } from './operators.js'
import { predicateNamed } from './predicates.js'
import { type Argument, type Call, type Expression, type Name, NEGATED_TEST_PREFIX, TEST_PREFIX } from './syntax.js'
import { ownText } from './text.js'
import {
  type Callable,
  entriesOf,
  isTrue,
  itemsOf,
  type Keywords,
  keyOf,
  NO_KEYWORDS,
  Tuple,
  type Value,
} from './values.js'

export class Scope {
  constructor(
    readonly parent: Scope | undefined,
    readonly variables = new Map<string, Value>(),
  ) {}

  get(name: string): Value {
    for (let scope: Scope | undefined = this; scope !== undefined; scope = scope.parent) {
      const value = scope.variables.get(name)
      if (value !== undefined || scope.variables.has(name)) return value
    }
    return undefined
  }
}

export type Evaluate = (scope: Scope) => Value

const CONSTANTS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
)

const constant =
  (value: Value): Evaluate =>
  () =>
    value

function compileArguments(nodes: readonly Argument[]): (scope: Scope) => [Value[], Keywords] {
  const parts = nodes.map((node) => {
    const isSpread = node.type === 'SpreadExpression' || node.type === 'KeywordSpreadExpression'
    const inner = node.type === 'KeywordArgumentExpression' ? node.value : isSpread ? node.argument : node
    return { node, evaluate: compileExpression(inner) }
  })
  return (scope) => {
    const args: Value[] = []
    let keywords: Map<string, Value> | undefined
    for (const { node, evaluate } of parts) {
      const value = evaluate(scope)
      if (node.type === 'SpreadExpression') args.push(...itemsOf(value))
      else if (node.type === 'KeywordArgumentExpression') keywords = (keywords ?? new Map()).set(node.key.value, value)
      else if (node.type !== 'KeywordSpreadExpression') args.push(value)
      else for (const [key, item] of entriesOf(value)) keywords = (keywords ?? new Map()).set(String(key), item)
    }
    return [args, keywords ?? NO_KEYWORDS]
  }
}

/** `caller` is the body of a `{% call %}` block. */
export function compileCall({ callee, args }: Call): (scope: Scope, caller?: Callable) => Value {
  const [evaluateCallee, evaluateArguments] = [compileExpression(callee), compileArguments(args)]
  const named = callee.type === 'MemberExpression' ? callee.property : callee
  return (scope, caller) => {
    const target = evaluateCallee(scope)
    if (typeof target !== 'function')
      throw new Error(`cannot call ${named.type === 'Identifier' ? named.value : 'that'}`)
    const [values, keywords] = evaluateArguments(scope)
    return (target as Callable)(values, caller ? new Map(keywords).set('caller', caller) : keywords)
  }
}

function filterOrTestNamed(name: string): Filter {
  if (!name.startsWith(TEST_PREFIX)) return filterNamed(name)
  const negated = name.startsWith(NEGATED_TEST_PREFIX)
  const holds = predicateNamed(name.slice((negated ? NEGATED_TEST_PREFIX : TEST_PREFIX).length))
  return (value, [operand]) => holds(value, operand) !== negated
}

export function compileFilter(node: Name | Call, operand: Evaluate): Evaluate {
  const [name, args] = node.type === 'Identifier' ? [node, []] : [node.callee, node.args]
  if (name.type !== 'Identifier') throw new Error('a filter must be named')
  const [filter, evaluateArguments] = [filterOrTestNamed(name.value), compileArguments(args)]
  return (scope) => filter(operand(scope), ...evaluateArguments(scope))
}

function compileMember({ object, property, computed }: Expression & { type: 'MemberExpression' }): Evaluate {
  const target = compileExpression(object)
  if (property.type === 'SliceExpression') {
    const bound = (node: Expression | undefined): Evaluate => (node ? compileExpression(node) : constant(null))
    const [start, stop, step] = [bound(property.start), bound(property.stop), bound(property.step)]
    return (scope) => sliceOf(target(scope), start(scope), stop(scope), step(scope))
  }
  if (property.type === 'Identifier' && !computed) return (scope) => attributeOf(target(scope), property.value)
  const key = compileExpression(property)
  return (scope) => itemOf(target(scope), key(scope))
}

function compileBinary(node: Expression & { type: 'BinaryExpression' }): Evaluate {
  const [left, right] = [compileExpression(node.left), compileExpression(node.right)]
  const sign = node.operator.value
  if (sign === 'and' || sign === 'or') {
    const decisive = sign === 'or'
    return (scope) => {
      const first = left(scope)
      return isTrue(first) === decisive ? first : right(scope)
    }
  }
  const apply = OPERATORS[sign as keyof typeof OPERATORS]
  return (scope) => apply(left(scope), right(scope))
}

function compileChoice(condition: Expression, ifTrue: Expression, otherwise: Evaluate): Evaluate {
  const [test, chosen] = [compileExpression(condition), compileExpression(ifTrue)]
  return (scope) => (isTrue(test(scope)) ? chosen(scope) : otherwise(scope))
}

export function compileExpression(node: Expression): Evaluate {
  switch (node.type) {
    case 'Identifier': {
      const { value: name } = node
      return CONSTANTS.has(name) ? constant(CONSTANTS.get(name)) : (scope) => scope.get(name)
    }
    case 'StringLiteral':
      return constant(ownText(node.value))
    case 'IntegerLiteral':
      return constant(node.value)
    case 'FloatLiteral':
      return constant(new Float(node.value))
    case 'ArrayLiteral':
    case 'TupleLiteral': {
      const items = node.value.map(compileExpression)
      const kind = node.type === 'TupleLiteral' ? Tuple : Array
      return (scope) => kind.from(items, (item) => item(scope))
    }
    case 'ObjectLiteral': {
      const entries = [...node.value].map(([key, item]) => [compileExpression(key), compileExpression(item)] as const)
      return (scope) => new Map(entries.map(([key, item]) => [keyOf(key(scope)), item(scope)]))
    }
    case 'MemberExpression':
      return compileMember(node)
    case 'CallExpression':
      return compileCall(node)
    case 'BinaryExpression':
      return compileBinary(node)
    case 'UnaryExpression': {
      const operand = compileExpression(node.argument)
      if (node.operator.value === 'not') return (scope) => !isTrue(operand(scope))
      const apply = OPERATORS[node.operator.value === '-' ? '-' : '+']
      return (scope) => apply(0, operand(scope))
    }
    case 'FilterExpression':
      return compileFilter(node.filter, compileExpression(node.operand))
    case 'TestExpression': {
      const [operand, holds] = [compileExpression(node.operand), predicateNamed(node.test.value)]
      const { negate } = node
      return (scope) => holds(operand(scope), undefined) !== negate
    }
    case 'SelectExpression':
      return compileChoice(node.test, node.lhs, constant(undefined))
    case 'Ternary':
      return compileChoice(node.condition, node.trueExpr, compileExpression(node.falseExpr))
    default:
      throw new Error(`${(node as { type: string }).type} is not supported`)
  }
}
