import { llamacpp } from './llamacpp.js'
import type { Protocol } from './protocol.js'
import { sglang } from './sglang.js'
import { vllm } from './vllm.js'

/** By the value of `--engine`. */
export const PROTOCOLS: Record<string, Protocol> = { llamacpp, sglang, vllm }
