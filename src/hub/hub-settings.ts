import fs from 'node:fs'
import path from 'node:path'
import { setupFailed } from '../core/errors.js'
import { absolutePath } from '../core/home-path.js'
import { onOff } from '../core/setting-kinds.js'

export interface HubSettings {
  /** Without a trailing slash. */
  endpoint: string
  cacheFolder: string
  token: string | undefined
  offline: boolean
  /** How long a server may be silent before the attempt is given up. */
  stallMs: number
  /** Attempts in a row that may fail without progress. */
  attempts: number
  /** The wait after the first failure. It doubles with each one. */
  backoffMs: number
}

function savedToken(file: string): string | undefined {
  try {
    return fs.readFileSync(file, 'utf8').trim() || undefined
  } catch {
    // Most users never log in, and public models need no token.
    return undefined
  }
}

/** Reads the variables of Python's `huggingface_hub`, with its defaults, so that both find the same cache. */
export function hubSettingsOf(env: NodeJS.ProcessEnv): HubSettings {
  const variable = (name: string): string | undefined => env[name]?.trim() || undefined
  const home = absolutePath(variable('HF_HOME') ?? path.join(variable('XDG_CACHE_HOME') ?? '~/.cache', 'huggingface'))
  const endpoint = (variable('HF_ENDPOINT') ?? 'https://huggingface.co').replace(/\/+$/, '')
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint)) {
    throw setupFailed(`HF_ENDPOINT must be a URL that starts with http:// or https://, but it is '${endpoint}'.`)
  }
  const { username, password } = new URL(endpoint)
  if (username || password) throw setupFailed('HF_ENDPOINT must not hold a user name or a password. Use HF_TOKEN.')
  const token = variable('HF_TOKEN') ?? savedToken(absolutePath(variable('HF_TOKEN_PATH') ?? path.join(home, 'token')))
  // fetch would refuse it too, but with the token in its message.
  if (token !== undefined && /[^!-~]/.test(token)) {
    throw setupFailed('The Hugging Face token has a space or a character outside ASCII. Set HF_TOKEN to a fresh copy.')
  }
  const stallSeconds = Number(variable('HF_HUB_DOWNLOAD_TIMEOUT'))
  return {
    endpoint,
    cacheFolder: absolutePath(variable('HF_HUB_CACHE') ?? variable('HUGGINGFACE_HUB_CACHE') ?? path.join(home, 'hub')),
    token,
    offline: onOff.parse(variable('HF_HUB_OFFLINE')) ?? false,
    // A longer delay overflows a timer, which then fires at once.
    stallMs: stallSeconds > 0 ? Math.min(stallSeconds * 1000, 2 ** 31 - 1) : 20_000,
    attempts: 5,
    backoffMs: 500,
  }
}
