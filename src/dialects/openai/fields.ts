// The field types that request schemas share. Each message completes a sentence that starts with the field's name.
import * as v from 'valibot'
import { isJsonObject, type JsonObject } from '../../core/json-file.js'

export const flag = v.boolean('must be true or false')
export const text = v.string('must be a string')
export const jsonObject = v.custom<JsonObject>(isJsonObject, 'must be an object')

export function integer(least: number, most?: number): v.GenericSchema<number> {
  const rule = `must be an integer ${most === undefined ? `of at least ${least}` : `from ${least} to ${most}`}`
  return v.pipe(v.number(rule), v.safeInteger(rule), v.minValue(least, rule), v.maxValue(most ?? Infinity, rule))
}

export function number(least: number, most: number): v.GenericSchema<number> {
  const rule = `must be a number from ${least} to ${most}`
  return v.pipe(v.number(rule), v.minValue(least, rule), v.maxValue(most, rule))
}

const isListOf = (type: string, value: unknown): boolean =>
  Array.isArray(value) && value.every((item) => typeof item === type)

// Long lists are checked in one plain pass, since a schema would copy them and make an issue of every bad item.
export const idList = v.custom<number[]>((value) => isListOf('number', value), 'must be a list of token ids')

export const stop = v.custom<string | string[]>(
  (value) => typeof value === 'string' || isListOf('string', value),
  'must be a string or a list of strings',
)

export type Prompt = string | number[]

const isPrompt = (value: unknown): boolean => typeof value === 'string' || isListOf('number', value)

export const prompt = v.custom<Prompt | Prompt[]>(
  (value) => isPrompt(value) || (Array.isArray(value) && value.every(isPrompt)),
  'must be text, a list of token ids, or a list of either',
)

export const isSinglePrompt = (value: Prompt | Prompt[]): value is Prompt =>
  typeof value === 'string' || value.length === 0 || typeof value[0] === 'number'

export const objectList = v.custom<JsonObject[]>(
  (value) => Array.isArray(value) && value.every(isJsonObject),
  'must be a list of objects',
)
