import { llamacpp } from './llamacpp/protocol.js'
import type { Protocol } from './protocol.js'
import { sglang } from './sglang/protocol.js'
import { vllm } from './vllm/protocol.js'

/** By the value of `--engine`. */
export const PROTOCOLS: Record<string, Protocol> = { llamacpp, sglang, vllm }
