import type { RequestInit as ProxiedInit } from 'undici'
import { HubError } from './hub-errors.js'
import { type HubSettings, type ProxyVariable, proxyOf } from './hub-settings.js'

type Fetch = (url: URL, init: RequestInit) => Promise<Response>

/** One for each proxy, so that its connections are used again. */
const proxiedFetches = new Map<string, Promise<Fetch>>()

function addressOf({ name, value }: ProxyVariable): string {
  // As for curl and Python, no scheme means HTTP. undici's SOCKS client leaves names to the proxy, as socks5h asks.
  const address = (value.includes('://') ? value : `http://${value}`).replace(/^socks5h:/i, 'socks5:')
  const url = URL.canParse(address) ? new URL(address) : undefined
  if (url !== undefined && /^(https?|socks5):$/.test(url.protocol)) {
    // undici decodes the credentials, and throws on a percent sign that stands for itself.
    return url.href.replace(/%(?![0-9a-f]{2})/gi, '%25')
  }
  // The value stays out of the message: it may hold a password.
  throw new HubError('unreachable', `${name} must be a proxy's URL that starts with http://, https:// or socks5://.`)
}

async function fetchThrough(address: string, noProxy: string): Promise<Fetch> {
  // Node's own fetch is built on another version of undici, which need not accept this one's dispatchers.
  const undici = await import('undici')
  // Most proxies tunnel to port 443 alone, so plain HTTP is forwarded instead.
  const options = { httpProxy: address, httpsProxy: address, noProxy, proxyTunnel: false }
  const dispatcher = new undici.EnvHttpProxyAgent(options)
  return (url, { headers, ...init }) =>
    undici.fetch(url, { ...(init as ProxiedInit), headers: [...new Headers(headers)], dispatcher }) as Promise<Response>
}

/** Chosen for each hop, since a redirect may change the scheme. */
export async function fetchFor(hub: HubSettings, url: URL): Promise<Fetch> {
  const proxy = proxyOf(hub, url)
  if (proxy === undefined) return fetch
  const address = addressOf(proxy)
  const key = `${address} ${hub.proxies.exempt}`
  if (!proxiedFetches.has(key)) proxiedFetches.set(key, fetchThrough(address, hub.proxies.exempt))
  return proxiedFetches.get(key)!
}
