// The install script: takes the prebuilt addon if it loads here, and otherwise compiles. It never fails the install.
import fs from 'node:fs'
import { isFresh, loads, localBuild, ownPrebuild } from './prebuilds.mjs'

// The loader prefers a local build, so one that exists is kept up to date.
if (fs.existsSync(localBuild) || !(isFresh(ownPrebuild) && loads(ownPrebuild))) {
  await import('./build.mjs').catch((error) => console.error(`tokenduct: cannot compile the addon: ${error.message}`))
  process.exitCode = 0
}
