// Our tokenizer beside its peers, in MB per CPU second: one pass over unseen text on one core, from strings to ids.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { FAMILIES, familyFolder } from '../test/support/models.js'
import { CORPUS_NAMES, readCorpus } from './support/corpus.js'
import { CONTENDERS, runJobs } from './support/encoders/contenders.js'
import { report } from './support/report.js'

const REFERENCE = 'tokenizers'
/** The one family that every peer serves. */
const COMMON_FAMILY = 'gptoss'
/** A pass stops after this many seconds. Hugging Face's two are only there to check ids and give a scale. */
const budgetOf = (name) => (name.endsWith('tokenizers') ? 0.15 : 0.6)
/** Each figure is the best of this many passes, each by a freshly loaded tokenizer. */
const PASSES = Number(process.env.BENCH_PASSES ?? 1)
const JOB_TIMEOUT_MS = 15_000

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-bench-'))
process.on('exit', () => fs.rmSync(folder, { recursive: true }))

function workload(label, texts) {
  const file = path.join(folder, `${fs.readdirSync(folder).length}.json`)
  fs.writeFileSync(file, JSON.stringify(texts))
  return { label, file, sizes: texts.map((text) => Buffer.byteLength(text)) }
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)

/** The best figures of each workload. */
function measure(name, file, workloads) {
  const jobs = workloads.flatMap(({ file, decode }) => Array(PASSES).fill({ file, decode, budget: budgetOf(name) }))
  const results = runJobs(name, file, jobs, JOB_TIMEOUT_MS * jobs.length)
  return workloads.map(({ sizes }, index) => {
    const passes = results.slice(index * PASSES, (index + 1) * PASSES)
    const best = (field) => Math.max(...passes.map((pass) => sum(sizes.slice(0, pass.sums.length)) / pass[field] / 1e6))
    return { ...passes[0], encodeRate: best('seconds'), decodeRate: best('decodeSeconds') }
  })
}

/** For each workload, the results by contender. Fails when our ids are not the reference's. */
function compare(family, workloads) {
  const rows = workloads.map(() => ({}))
  for (const [name, { families = FAMILIES }] of Object.entries(CONTENDERS)) {
    if (!families.includes(family)) continue
    try {
      for (const [index, result] of measure(name, files[family], workloads).entries()) rows[index][name] = result
    } catch (error) {
      if (name === 'tokenduct' || name === REFERENCE) throw error
      const reason = error.code ?? String(error.stderr).trim().split('\n').at(-1)
      console.log(`${name} gave no result for ${family}, ${workloads.map(({ label }) => label).join(', ')}: ${reason}`)
    }
  }
  for (const [index, row] of rows.entries()) {
    const ours = row.tokenduct.sums
    for (const [name, { sums }] of Object.entries(row)) {
      const differing = sums.slice(0, ours.length).filter((checksum, text) => checksum !== ours[text]).length
      const finding = `${name}'s ids differ from ours on ${differing} of ${sums.length} texts (${family}, ${workloads[index].label})`
      assert(name !== REFERENCE || differing === 0, finding)
      if (differing > 0) console.log(finding)
    }
  }
  return rows
}

function lead(row, field) {
  const { tokenduct, ...peers } = row
  return tokenduct[field] / Math.max(...Object.values(peers).map((result) => result[field]))
}

function printRates(name, rows, field = 'encodeRate') {
  const ratesOf = (row) => Object.entries(row).map(([contender, result]) => [contender, result[field]])
  const table = Object.entries(rows).map(([label, row]) => [
    label,
    { ...Object.fromEntries(ratesOf(row)), lead: lead(row, field) },
  ])
  report(name, 'MB a CPU second', Object.fromEntries(table), ['lead'])
}

function workerMegabytes(file, texts) {
  const script = fileURLToPath(new URL('support/encoders/worker-memory.js', import.meta.url))
  return Number(execFileSync(process.execPath, ['--expose-gc', script, file, texts.file])) / 1e6
}

const files = {}
for (const family of FAMILIES) files[family] = `${await familyFolder(family)}/tokenizer.json`

const [encoding, decoding, loading] = [{}, {}, {}]
const documents = CORPUS_NAMES.map((name) => workload(name, readCorpus(name)))
for (const family of FAMILIES) {
  const corpora = documents.map((corpus) => ({ ...corpus, decode: family === COMMON_FAMILY }))
  const rows = compare(family, corpora)
  for (const [index, { label, decode }] of corpora.entries()) {
    encoding[`${family}, ${label}`] = rows[index]
    if (!decode) continue
    for (const [name, result] of Object.entries(rows[index])) assert(result.decodesRight, `${name} misdecoded ${label}`)
    decoding[label] = rows[index]
  }
  const loadTime = (name) => Math.round(1000 * Math.min(...rows.map((row) => row[name].loadSeconds)))
  loading[family] = {
    tokenduct: loadTime('tokenduct'),
    [REFERENCE]: loadTime(REFERENCE),
    'a further worker, MB': workerMegabytes(files[family], corpora[1]),
  }
}
printRates('encoding', encoding)
const leads = Object.values(encoding).map((row) => lead(row, 'encodeRate'))
const mean = Math.exp(sum(leads.map(Math.log)) / leads.length)
console.log(`The lead's geometric mean is ${mean.toFixed(2)}, and its lowest value ${Math.min(...leads).toFixed(2)}.`)
printRates('decoding', decoding, 'decodeRate')
report('loading', 'CPU milliseconds to load', loading, ['a further worker, MB'])

function printWorkloads(name, workloads) {
  const rows = compare(COMMON_FAMILY, workloads)
  printRates(name, Object.fromEntries(workloads.map(({ label }, index) => [label, rows[index]])))
}

printWorkloads('call-sizes', [
  workload('100 bytes', readCorpus('prose', 100)),
  workload('1 MB', readCorpus('prose', 1e6)),
])
// Short enough for the peers that take quadratic time.
const RUN_LENGTH = 30_000
printWorkloads(
  'runs',
  ['q', ' ', '漢'].map((character) => workload(JSON.stringify(character), [character.repeat(RUN_LENGTH)])),
)
