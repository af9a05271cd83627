// `npm run bench` runs every other script in this folder; `npm run bench -- NAME` runs NAME.js alone.
// With --save, the figures and their plots replace those in docs/performance.md.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { fileURLToPath } from 'node:url'
import { installDependencies } from './support/install.js'

const scripts = fs
  .readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith('.js') && file !== 'run.js')
const known = scripts.map((file) => file.slice(0, -'.js'.length))
const named = process.argv.slice(2).filter((argument) => argument !== '--save')
const wanted = named.length > 0 ? named : known
if (process.argv.includes('--save')) process.env.BENCH_SAVE = '1'
const unknown = wanted.find((name) => !known.includes(name))
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${known.join(', ')}.`)
  process.exit(2)
}

installDependencies()
// A process each, so that one benchmark's garbage and warm code cannot touch the next.
for (const name of wanted) {
  const script = fileURLToPath(new URL(`${name}.js`, import.meta.url))
  execFileSync(process.execPath, ['--expose-gc', script], { stdio: 'inherit' })
}
