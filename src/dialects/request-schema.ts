import type { z } from 'zod'
import { invalidRequest, TokenductError } from '../core/errors.js'
import { isJsonObject, type JsonObject } from '../core/json-file.js'
import { show } from '../core/show.js'

/** A field that would change the result and that we cannot honour. Clients often send its neutral value, which passes. */
export interface Unsupported {
  neutral?: readonly unknown[]
  /** Completes "is not supported". */
  advice?: string
}

export interface RequestSchema<Shape extends z.ZodRawShape> {
  fields: z.ZodObject<Shape>
  unsupported: Readonly<Record<string, Unsupported>>
  /** Fields that cannot change the result. */
  hints: readonly string[]
}

export interface ReadRequest<Fields> {
  fields: Fields
  ignoredFields: string[]
}

/** Checks a body against its route's schema. A null field is an absent one. */
export function readRequest<Shape extends z.ZodRawShape>(
  schema: RequestSchema<Shape>,
  body: JsonObject,
): ReadRequest<z.output<z.ZodObject<Shape>>> {
  const known: JsonObject = {}
  const ignoredFields: string[] = []
  for (const name of Object.keys(body)) {
    const value = body[name]
    if (value === null) continue
    if (Object.hasOwn(schema.fields.shape, name)) known[name] = value
    else if (Object.hasOwn(schema.unsupported, name)) refuseUnlessNeutral(name, value, schema.unsupported[name]!)
    else if (!schema.hints.includes(name)) ignoredFields.push(name)
  }
  const result = schema.fields.safeParse(known)
  if (result.success) return { fields: result.data, ignoredFields }
  throw describe(result.error.issues[0]!, known)
}

function refuseUnlessNeutral(name: string, value: unknown, { neutral = [], advice }: Unsupported): void {
  const text = JSON.stringify(value)
  if (neutral.some((allowed) => JSON.stringify(allowed) === text)) return
  const remedy = advice ?? (neutral.length > 0 ? `Leave it out, or send ${show(neutral[0])}.` : 'Leave it out.')
  throw new TokenductError('unsupported_parameter', `${name} = ${show(value)} is not supported. ${remedy}`, {
    param: name,
  })
}

function describe({ path, message }: z.core.$ZodIssue, body: JsonObject): TokenductError {
  let value: unknown = body
  let name = ''
  for (const step of path) {
    value = Array.isArray(value) ? value[Number(step)] : isJsonObject(value) ? value[String(step)] : undefined
    name += typeof step === 'number' ? `[${step}]` : `${name && '.'}${String(step)}`
  }
  return invalidRequest(value === undefined ? `${name} is required` : `${name} ${message}, not ${show(value)}`, name)
}
