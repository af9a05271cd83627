import { once } from 'node:events'
import http from 'node:http'
import type { AddressInfo } from 'node:net'
import { listenFailure } from './listen-failure.js'
import { NodeExchange } from './node-exchange.js'
import type { ListenOptions, Transport } from './transport.js'

/** Longer than the minute for which most proxies and load balancers keep an idle connection. */
const KEEP_ALIVE_MS = 75_000
const BACKLOG = 4096

export async function listenWithNode({ host, port, onRequest }: ListenOptions): Promise<Transport> {
  const state = { keepAlive: true }
  const server = http.createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) =>
    onRequest(new NodeExchange(request, response, state)),
  )
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening')
  } catch (error) {
    throw listenFailure(host, port, error)
  }
  return {
    name: 'node',
    port: (server.address() as AddressInfo).port,
    stopKeepAlive() {
      state.keepAlive = false
    },
    async close() {
      // A response that ended in this turn of the loop is still corked.
      await new Promise(setImmediate)
      const closed = new Promise((resolve) => server.close(resolve))
      server.closeAllConnections()
      await closed
    },
  }
}
