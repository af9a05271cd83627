import { isDeepStrictEqual } from 'node:util'
import type { Logger } from 'pino'
import { flagOf } from '../core/settings-table.js'
import type { Settings } from './settings.js'

/** How each setting that can change in a running server takes effect. False says that this change cannot. */
export type Appliers = { [Key in keyof Settings]?: (next: Settings) => boolean }

/** Values are never logged, as some are secrets. */
export function createReload(started: Settings, appliers: Appliers, log: Logger): (next: Settings) => void {
  const inForce: Record<string, unknown> = { ...started }
  return (next) => {
    const applied: string[] = []
    const refused: string[] = []
    for (const key of Object.keys(next) as (keyof Settings)[]) {
      if (isDeepStrictEqual(next[key], inForce[key])) continue
      const isApplied = appliers[key]?.(next) === true
      if (isApplied) inForce[key] = next[key]
      ;(isApplied ? applied : refused).push(flagOf(key))
    }
    log.info('Reloaded the settings: %s', applied.length > 0 ? `applied ${applied.join(', ')}` : 'nothing to apply')
    if (refused.length > 0) log.warn('These settings have changed, but need a restart: %s', refused.join(', '))
  }
}
