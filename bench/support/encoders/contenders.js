// Runs each tokenizer in a process of its own, on one thread.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { pythonWith } from '../python.js'

const here = (file) => fileURLToPath(new URL(file, import.meta.url))
const ONE_THREAD = { TOKENIZERS_PARALLELISM: 'false', RAYON_NUM_THREADS: '1', OPENBLAS_NUM_THREADS: '1' }
const PYTHON_PEERS = ['fastokens==0.3.5', 'gigatoken==0.10.0', 'numpy==2.4.6', 'tiktoken==0.14.0']

/** `families` lists what a peer can serve, where that is not everything. */
export const CONTENDERS = {
  tokenduct: {},
  gigatoken: { python: true },
  fastokens: { python: true },
  tiktoken: { python: true, families: ['qwen3', 'llama3_1', 'gptoss'] },
  'gpt-tokenizer': { families: ['gptoss'] },
  tokenizers: {},
  // It takes seconds to load, so two families stand for the rest.
  '@huggingface/tokenizers': { families: ['qwen3', 'llama2'] },
}

/** See measure.js. Throws when the process fails or outlasts `timeout` milliseconds. */
export function runJobs(name, file, jobs, timeout) {
  const [command, ...script] = CONTENDERS[name].python
    ? [`${pythonWith(...PYTHON_PEERS)}/python`, here('measure.py')]
    : [process.execPath, '--expose-gc', here('measure.js')]
  const options = { env: { ...process.env, ...ONE_THREAD }, maxBuffer: Infinity, stdio: 'pipe', timeout }
  return JSON.parse(execFileSync(command, [...script, name, file, ...jobs.map((job) => JSON.stringify(job))], options))
}
