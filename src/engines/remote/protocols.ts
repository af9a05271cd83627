import type { Protocol } from './protocol.js'

/** By the value of `--engine`. */
export const PROTOCOLS: Record<string, Protocol> = {}
