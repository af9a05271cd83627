import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const HEARTBEAT_MS = 2000
const STALE_MS = 20_000
const POLL_MS = 100

export const errorCodeOf = (error: unknown): string | undefined =>
  error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined

function tryToTake(file: string): boolean {
  try {
    fs.writeFileSync(file, `${os.hostname()} ${process.pid}`, { flag: 'wx' })
    return true
  } catch (error) {
    if (errorCodeOf(error) === 'EEXIST') return false
    throw error
  }
}

function holderIsGone(file: string): boolean {
  try {
    if (Math.abs(Date.now() - fs.statSync(file).mtimeMs) > STALE_MS) return true
    const [host, pid] = fs.readFileSync(file, 'utf8').split(' ')
    // Signal 0 only asks whether the process exists.
    if (host === os.hostname()) process.kill(Number(pid), 0)
    return false
  } catch (error) {
    return errorCodeOf(error) === 'ESRCH'
  }
}

export interface LockWait {
  signal: AbortSignal | undefined
  onWait(): void
}

/**
 * Runs `work` while other processes wait their turn. A holder that died or froze loses the lock, so two can hold it
 * at once in rare cases: it saves work, and what is done under it must be correct without it.
 */
export async function withFileLock(file: string, wait: LockWait, work: () => Promise<void>): Promise<void> {
  fs.mkdirSync(path.dirname(file), { recursive: true })
  while (!tryToTake(file)) {
    if (holderIsGone(file)) fs.rmSync(file, { force: true })
    else {
      wait.onWait()
      await sleep(POLL_MS, undefined, { signal: wait.signal })
    }
  }
  // A missed beat only lets another process take over.
  const heartbeat = setInterval(() => fs.utimes(file, new Date(), new Date(), () => {}), HEARTBEAT_MS)
  try {
    await work()
  } finally {
    clearInterval(heartbeat)
    fs.rmSync(file, { force: true })
  }
}
