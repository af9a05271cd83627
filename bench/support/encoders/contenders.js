// Runs each tokenizer in a process of its own, on one thread.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'

const here = (file) => fileURLToPath(new URL(file, import.meta.url))
const ONE_THREAD = { TOKENIZERS_PARALLELISM: 'false', RAYON_NUM_THREADS: '1', OPENBLAS_NUM_THREADS: '1' }

/** `families` lists what a peer can serve, where that is not everything. */
export const CONTENDERS = {
  tokenduct: {},
  gigatoken: { python: true },
  fastokens: { python: true },
  tiktoken: { python: true, families: ['qwen3', 'llama3_1', 'gptoss'] },
  'gpt-tokenizer': { families: ['gptoss'] },
  tokenizers: {},
}

/** The interpreter of an environment that holds exactly the pinned peers. */
function python() {
  const requirements = here('requirements.txt')
  const digest = createHash('sha256').update(fs.readFileSync(requirements)).digest('hex').slice(0, 12)
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache')
  const folder = path.join(cache, 'tokenduct-bench', `python-${digest}`)
  const interpreter = path.join(folder, process.platform === 'win32' ? 'Scripts' : 'bin', 'python')
  const stamp = path.join(folder, 'installed')
  if (!fs.existsSync(stamp)) {
    execFileSync('python3', ['-m', 'venv', folder], { stdio: 'inherit' })
    const install = ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '-r', requirements]
    execFileSync(interpreter, install, { stdio: 'inherit' })
    fs.writeFileSync(stamp, '')
  }
  return interpreter
}

/** See measure.js. Throws when the process fails or outlasts `timeout` milliseconds. */
export function runJobs(name, file, jobs, timeout) {
  const [command, ...script] = CONTENDERS[name].python
    ? [python(), here('measure.py')]
    : [process.execPath, '--expose-gc', here('measure.js')]
  const options = { env: { ...process.env, ...ONE_THREAD }, maxBuffer: Infinity, stdio: 'pipe', timeout }
  return JSON.parse(execFileSync(command, [...script, name, file, ...jobs.map((job) => JSON.stringify(job))], options))
}
