// These types mirror native/binding/sampler.cc; native/runtime/sampler.h explains their fields.
import type { Sampling } from '../../core/sampling.js'
import { portableOnly, requireAddon } from './addon.js'

export interface Draw extends Sampling {
  index: number
  banned: Uint32Array
}

export interface Sampler {
  /** May overwrite the logits. */
  sample(logits: Float32Array, draw: Draw): number
}

export function createSampler(portable = portableOnly()): Sampler {
  return new (requireAddon<{ Sampler: new (portable: boolean) => Sampler }>().Sampler)(portable)
}
