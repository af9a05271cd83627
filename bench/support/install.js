import { execSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'

const benchFolder = fileURLToPath(new URL('..', import.meta.url))

export const installedPath = (...parts) => path.join(benchFolder, 'node_modules', ...parts)

/** Installs what bench/package.json lists, unless that very list is installed already. */
export function installDependencies() {
  const manifest = fs.readFileSync(path.join(benchFolder, 'package.json'), 'utf8')
  const stamp = installedPath('.installed-for')
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === manifest) return
  const flags = '--ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error'
  execSync(`npm install ${flags}`, { cwd: benchFolder, stdio: 'inherit' })
  fs.writeFileSync(stamp, manifest)
}
