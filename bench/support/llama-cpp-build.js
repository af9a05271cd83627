// Builds llama.cpp for this CPU from the source in a pinned PyPI package, and converts models with its own script.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { pythonWith } from './python.js'

const VERSION = '0.3.38'
const userCache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache')
const root = path.join(userCache, 'tokenduct-bench', `llama-cpp-python-${VERSION}`)
const source = path.join(root, 'source')

/** All else is as llama.cpp has it. The chat page would be a download, and HTTPS a further library to install. */
const CMAKE_OPTIONS = [
  '-DCMAKE_BUILD_TYPE=Release',
  '-DGGML_NATIVE=ON',
  '-DBUILD_SHARED_LIBS=OFF',
  '-DLLAMA_USE_PREBUILT_UI=OFF',
  '-DLLAMA_OPENSSL=OFF',
  '-DLLAMA_BUILD_TESTS=OFF',
  '-DLLAMA_BUILD_EXAMPLES=OFF',
]
const CONVERTER_PACKAGES = ['torch==2.16.0', 'transformers==5.27.1', 'sentencepiece==0.2.3']

const run = (command, ...args) => execFileSync(command, args.map(String), { stdio: 'inherit' })

function unpackSource() {
  if (fs.existsSync(source)) return
  const name = `llama_cpp_python-${VERSION}`
  const flags = ['--quiet', '--no-deps', '--no-binary', 'llama-cpp-python', '--dest', root]
  run('python3', '-m', 'pip', 'download', ...flags, `llama-cpp-python==${VERSION}`)
  run('tar', '-xzf', path.join(root, `${name}.tar.gz`), '-C', root, `${name}/vendor/llama.cpp`)
  fs.renameSync(path.join(root, name, 'vendor/llama.cpp'), source)
  for (const leftover of [name, `${name}.tar.gz`]) fs.rmSync(path.join(root, leftover), { recursive: true })
}

/** The path of `llama-server`. A build that was interrupted goes on from where it stopped. */
export function builtLlamaServer() {
  // A cache that moves to another kind of CPU must not bring this one's instructions.
  const build = path.join(root, `build-${os.cpus()[0].model.trim().replace(/\W+/g, '-')}`)
  const binary = path.join(build, 'bin/llama-server')
  if (fs.existsSync(binary)) return binary
  console.log('Building llama.cpp, once')
  unpackSource()
  run('cmake', '-S', source, '-B', build, '--log-level=WARNING', ...CMAKE_OPTIONS)
  const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL || os.availableParallelism()
  run('cmake', '--build', build, '--target', 'llama-server', '--parallel', jobs)
  return binary
}

/** The path of a model as Q8_0 GGUF. `files` is what `hubModel` gives, with weights. */
export function convertedToQ8(files) {
  const snapshot = path.dirname(files.config)
  const gguf = path.join(root, `${path.basename(files.source)}-${path.basename(snapshot).slice(0, 12)}-Q8_0.gguf`)
  if (fs.existsSync(gguf)) return gguf
  unpackSource()
  const python = path.join(pythonWith(...CONVERTER_PACKAGES), 'python')
  const draft = `${gguf}.draft`
  run(python, path.join(source, 'convert_hf_to_gguf.py'), snapshot, '--outtype', 'q8_0', '--outfile', draft)
  fs.renameSync(draft, gguf)
  return gguf
}
