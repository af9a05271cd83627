import { loadAddon } from '../../core/addon.js'
import { setupFailed } from '../../core/errors.js'

export function requireAddon<Calls>(): Calls {
  const { addon, problem } = loadAddon<Calls>()
  if (addon === undefined) throw setupFailed(`The onnx engine needs the native addon, but ${problem}.`)
  return addon
}

export const portableOnly = (): boolean => process.env.TOKENDUCT_SIMD === 'scalar'
