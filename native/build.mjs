// Compiles the addon. A failure is explained, and sets the exit status.
import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import { localBuild, STAMP_FILE, sourcesHash } from './prebuilds.mjs'
import { addonSources, projectRoot } from './sources.mjs'

const nodeGyp = createRequire(import.meta.url).resolve('node-gyp/bin/node-gyp.js')
const stampFile = path.join(projectRoot, 'build', 'configured-for')

function run(...args) {
  const options = { cwd: projectRoot, stdio: 'inherit' }
  return spawnSync(process.execPath, [nodeGyp, ...args, '--loglevel=error'], options).status === 0
}

/** Most builds of Node carry their headers, which spares node-gyp a download. */
function localHeaders() {
  const prefix = path.dirname(path.dirname(fs.realpathSync(process.execPath)))
  return fs.existsSync(path.join(prefix, 'include', 'node', 'node_api.h')) ? [`--nodedir=${prefix}`] : []
}

function configure() {
  const stamp = JSON.stringify([projectRoot, addonSources(), fs.readFileSync(`${projectRoot}/binding.gyp`, 'utf8')])
  if (fs.existsSync(stampFile) && fs.readFileSync(stampFile, 'utf8') === stamp) return true
  if (!run('configure', ...localHeaders())) return false
  fs.writeFileSync(stampFile, stamp)
  return true
}

// Taken first: a source that changes during the build leaves the addon stale.
const hash = sourcesHash()
if (configure() && run('build', '--jobs=max')) fs.writeFileSync(path.join(localBuild, STAMP_FILE), hash)
else {
  console.error('tokenduct: the native addon did not compile. It needs Python 3, make and a C++20 compiler.')
  console.error(`Install them and run \`node "${path.join(projectRoot, 'native', 'build.mjs')}"\`.`)
  console.error('Until then the tokenizer and streaming run in JavaScript, and the onnx engine cannot start.')
  process.exitCode = 1
}
