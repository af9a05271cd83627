// Readies prebuilds/ for packing: adds this machine's build, and removes every addon built from other sources.
// It compiles first, unless --at-hand is given. Messages go to stderr, because `npm pack` prints its result.
import fs from 'node:fs'
import path from 'node:path'
import { ADDON_FILE, isFresh, loads, localBuild, ownPrebuild, prebuildsRoot, STAMP_FILE } from './prebuilds.mjs'

if (!process.argv.includes('--at-hand')) await import('./build.mjs')

// One that is already there may have been built for older systems than this one, so it stays.
if (!isFresh(ownPrebuild) && isFresh(localBuild) && loads(localBuild)) {
  fs.rmSync(ownPrebuild, { recursive: true, force: true })
  fs.mkdirSync(ownPrebuild, { recursive: true })
  for (const name of [ADDON_FILE, STAMP_FILE])
    fs.copyFileSync(path.join(localBuild, name), path.join(ownPrebuild, name))
}

const kept = []
for (const name of fs.existsSync(prebuildsRoot) ? fs.readdirSync(prebuildsRoot) : []) {
  const folder = path.join(prebuildsRoot, name)
  if (isFresh(folder)) kept.push(name)
  else {
    fs.rmSync(folder, { recursive: true })
    console.error(`tokenduct: removed prebuilds/${name}, which was not built from these sources`)
  }
}
console.error(`tokenduct: prebuilt addons: ${kept.join(', ') || 'none'}`)
