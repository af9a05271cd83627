import { setupFailed } from '../core/errors.js'
import { listenWithNode } from './node-transport.js'
import type { ListenOptions, Transport } from './transport.js'
import { INSTALL_UWS, loadUws } from './uws-module.js'
import { listenWithUws } from './uws-transport.js'

export interface Listening {
  transport: Transport
  /** Which transport runs, and how to get the faster one. */
  description: string
}

export async function listen(choice: 'auto' | 'uws' | 'node', options: ListenOptions): Promise<Listening> {
  if (choice === 'node') return { transport: await listenWithNode(options), description: 'node:http' }
  const { uws, problem } = loadUws()
  if (uws !== undefined) return { transport: await listenWithUws(uws, options), description: 'uWebSockets.js' }
  if (choice === 'uws') {
    throw setupFailed(`uWebSockets.js ${problem}. Get it with \`${INSTALL_UWS}\`, or use --transport node.`)
  }
  const description = `node:http; uWebSockets.js is faster but ${problem}: \`${INSTALL_UWS}\``
  return { transport: await listenWithNode(options), description }
}
