// Formats the C++ files in place or, with --check, fails when one of them is not formatted.
import { spawnSync } from 'node:child_process'
import path from 'node:path'
import { filesUnder, projectRoot } from './sources.mjs'

const clangFormat = path.join(projectRoot, 'node_modules/@wasm-fmt/clang-format/clang-format-cli.cjs')
const files = ['native', 'test', 'bench'].flatMap((folder) => filesUnder(folder, /\.(cc|h)$/))
const mode = process.argv.includes('--check') ? ['--dry-run', '--Werror'] : ['-i']
const options = { cwd: projectRoot, stdio: 'inherit' }
process.exitCode = spawnSync(process.execPath, [clangFormat, ...mode, ...files], options).status ?? 1
