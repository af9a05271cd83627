import { isAscii } from 'node:buffer'
import { invalidRequest, messageOf } from '../core/errors.js'
import { endOfString } from '../core/exact-json.js'
import { isJsonObject, type JsonObject } from '../core/json-file.js'
import { LIMITS } from '../core/limits.js'

const QUOTE = 0x22
/** With bit 5 set, square brackets read as curly ones. */
const [OPENER, CLOSER] = [0x7b, 0x7d]

const utf8 = new TextDecoder('utf-8', { fatal: true })

function decode(body: Uint8Array): string {
  if (isAscii(body)) return Buffer.from(body.buffer, body.byteOffset, body.length).toString('latin1')
  // Windows PowerShell saves files as UTF-16, and curl sends them as they are.
  if (body[0] === 0xff && body[1] === 0xfe) return new TextDecoder('utf-16le').decode(body)
  try {
    return utf8.decode(body)
  } catch {
    throw invalidRequest('The request body is not valid UTF-8, which JSON must be')
  }
}

/** Runs before the parser, which would spend seconds and gigabytes on a body of brackets. */
export function checkNesting(text: string): void {
  let depth = 0
  let containers = 0
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at)
    if (unit === QUOTE) at = endOfString(text, at)
    else if ((unit | 0x20) === CLOSER) depth--
    else if ((unit | 0x20) === OPENER) checkShape(++depth, ++containers)
  }
}

function checkShape(depth: number, containers: number): void {
  if (depth > LIMITS.jsonDepth) {
    throw invalidRequest(`The request's JSON is nested past the depth limit of ${LIMITS.jsonDepth}`)
  }
  if (containers > LIMITS.jsonContainers) {
    throw invalidRequest(`The request's JSON holds more than the limit of ${LIMITS.jsonContainers} objects and lists`)
  }
}

/** Reads a body as JSON, with or without a byte-order mark. */
export function parseBody(body: Uint8Array): { value: JsonObject; text: string } {
  const text = decode(body)
  checkNesting(text)
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    throw invalidRequest(`The request body is not valid JSON: ${messageOf(error).toWellFormed()}`)
  }
  if (!isJsonObject(value)) throw invalidRequest('The request body must be a JSON object')
  return { value, text }
}
