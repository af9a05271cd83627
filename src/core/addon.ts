import { createRequire } from 'node:module'
import { messageOf } from './errors.js'

/** The addon's exports, or the reason why there are none and how to mend it. */
export type AddonLoad<Part> = { addon: Part; problem?: undefined } | { addon?: undefined; problem: string }

/** Loads the native addon. Each caller declares the part of it that it uses. */
export function loadAddon<Part>(): AddonLoad<Part> {
  if (process.env.TOKENDUCT_NATIVE === '0') return { problem: 'TOKENDUCT_NATIVE=0 turns the native addon off' }
  try {
    return { addon: createRequire(import.meta.url)('../../build/Release/tokenduct.node') as Part }
  } catch (error) {
    const cause = messageOf(error).split('\n')[0]
    return {
      problem: `the native addon did not load (${cause}); run \`npm rebuild tokenduct\`, or \`npm run build\` in a clone`,
    }
  }
}
