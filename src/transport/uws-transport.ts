import { once } from 'node:events'
import net from 'node:net'
import { listenFailure } from './listen-failure.js'
import type { ListenOptions, Transport } from './transport.js'
import { UwsExchange } from './uws-exchange.js'
import type { Uws } from './uws-module.js'
import { webSocketBehavior } from './uws-websocket.js'

/**
 * Binds the port with a plain socket for a moment, and gives its number. Left to itself uWebSockets.js shares a port
 * with a server that has it already, and each silently takes half of the requests. Its exclusive option is no cure:
 * with that, a restart fails for a minute, while the old connections linger.
 */
async function claimPort(host: string, port: number): Promise<number> {
  const probe = net.createServer((socket) => socket.destroy())
  try {
    await once(probe.listen({ host, port, exclusive: true }), 'listening')
    return (probe.address() as net.AddressInfo).port
  } catch (error) {
    throw listenFailure(host, port, error)
  } finally {
    await new Promise((resolve) => probe.close(resolve))
  }
}

export async function listenWithUws(
  uws: Uws,
  { host, port, maxMessageBytes, onRequest }: ListenOptions,
): Promise<Transport> {
  const claimed = await claimPort(host, port)
  const state = { keepAlive: true }
  const app = uws.App()
  app.ws(
    '/*',
    webSocketBehavior(maxMessageBytes, (response, request, upgrade) =>
      onRequest(Object.assign(new UwsExchange(response, request, state), { upgrade })),
    ),
  )
  app.any('/*', (response, request) => onRequest(new UwsExchange(response, request, state)))
  const socket = await new Promise<object | false>((resolve) => app.listen(host, claimed, resolve))
  if (!socket) throw listenFailure(host, claimed, 'uWebSockets.js refused the address')
  return {
    name: 'uws',
    port: claimed,
    ownTimeoutSeconds: 10,
    stopKeepAlive() {
      state.keepAlive = false
    },
    async close() {
      // The last response may have ended inside one of the library's own callbacks.
      await new Promise(setImmediate)
      app.close()
    },
  }
}
