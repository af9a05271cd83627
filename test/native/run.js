// The checks of the C++ core that run outside Node: `warnings`, `neon`, `tsan`, and `fuzz [TARGET] [SECONDS]`.
import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { DEFINITIONS, seededTexts, TARGETS } from './seeds.js'

process.chdir(path.join(import.meta.dirname, '..', '..'))
const OUT = 'build/checks'

function fail(message) {
  console.error(message)
  process.exit(1)
}

function run(program, args, environment = {}) {
  const { status, error } = spawnSync(program, args, { stdio: 'inherit', env: { ...process.env, ...environment } })
  if (error) fail(`Cannot run ${program} (${error.code}). docs/development.md lists the tools to install.`)
  if (status !== 0) fail(`${program} failed.`)
}

function make(...goals) {
  const jobs = process.env.JOBS ?? os.availableParallelism()
  const nodeHeaders = path.join(fs.realpathSync(process.execPath), '..', '..', 'include', 'node')
  run('make', ['-s', `-j${jobs}`, '-f', 'test/native/Makefile', `NODE_HEADERS=${nodeHeaders}`, ...goals])
}

/** `files` is a list, or an object by file name. */
function writeFolder(name, files) {
  const folder = path.join(OUT, name)
  fs.rmSync(folder, { recursive: true, force: true })
  fs.mkdirSync(folder, { recursive: true })
  for (const [file, content] of Object.entries(files)) fs.writeFileSync(path.join(folder, file), content)
  return folder
}

function writeDefinitions(name) {
  const files = Object.entries(DEFINITIONS).map(([file, content]) => [file, JSON.stringify(content)])
  return writeFolder(name, Object.fromEntries(files))
}

function neon() {
  make('arm64')
  const inputs = [writeDefinitions('arm64/definitions'), writeFolder('arm64/texts', seededTexts(3000))]
  run('qemu-aarch64', [`${OUT}/arm64/compare-kernels`, 'neon', ...inputs])
}

function tsan() {
  const program = `${OUT}/clang/threads`
  make(program)
  const inputs = [writeDefinitions('tsan/definitions'), writeFolder('tsan/texts', seededTexts(40))]
  run(program, inputs, { TSAN_OPTIONS: 'halt_on_error=1' })
}

function fuzzOne(name, seconds) {
  const { seeds, words, maxLength } = TARGETS[name]
  const [corpus, dictionary] = [`${OUT}/${name}/corpus`, `${OUT}/${name}/dictionary`]
  fs.mkdirSync(corpus, { recursive: true })
  const entries = words.map((word) => `"${Buffer.from(word).toString('hex').replace(/../g, '\\x$&')}"\n`)
  fs.writeFileSync(dictionary, entries.join(''))
  const options = [`-max_total_time=${seconds}`, `-max_len=${maxLength}`, `-dict=${dictionary}`, '-timeout=20']
  const reporting = [`-artifact_prefix=${OUT}/${name}/`, '-verbosity=0', '-print_funcs=0', '-print_final_stats=1']
  console.log(`Fuzzing ${name} for ${seconds} s`)
  run(`${OUT}/fuzz-${name}`, [...options, ...reporting, corpus, writeFolder(`${name}/seeds`, seeds())], {
    TOKENDUCT_FUZZ_DEFINITIONS: writeDefinitions(`${name}/definitions`),
    UBSAN_OPTIONS: 'print_stacktrace=1',
  })
}

function fuzz(...args) {
  const names = Object.hasOwn(TARGETS, args[0]) ? [args.shift()] : Object.keys(TARGETS)
  const seconds = args.shift() ?? '60'
  if (!/^[1-9]\d*$/.test(seconds) || args.length > 0) {
    fail(`Usage: npm run fuzz -- [${Object.keys(TARGETS).join('|')}] [SECONDS]`)
  }
  make(...names.map((name) => `${OUT}/fuzz-${name}`))
  for (const name of names) fuzzOne(name, seconds)
}

const commands = { warnings: () => make('warnings'), neon, tsan, fuzz }
const [command, ...args] = process.argv.slice(2)
if (!Object.hasOwn(commands, command)) fail(`Usage: node test/native/run.js ${Object.keys(commands).join('|')}`)
commands[command](...args)
