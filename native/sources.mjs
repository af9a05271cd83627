// Lists the C++ files under native/. Run as a program, it prints the addon's sources for binding.gyp.
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'

const self = fileURLToPath(import.meta.url)
export const projectRoot = path.dirname(path.dirname(self))

/** Paths relative to the project's root, with the forward slashes that gyp wants on every system. */
export function filesUnder(folder, pattern) {
  if (!fs.existsSync(path.join(projectRoot, folder))) return []
  return fs
    .readdirSync(path.join(projectRoot, folder), { recursive: true })
    .map((name) => `${folder}/${name.replaceAll(path.sep, '/')}`)
    .filter((name) => pattern.test(name) && !name.includes('/node_modules/'))
    .sort()
}

export const addonSources = () => filesUnder('native', /\.cc$/)

if (fs.realpathSync(process.argv[1]) === self) console.log(addonSources().join('\n'))
