import { once } from 'node:events'
import net from 'node:net'
import { listenFailure } from './listen-failure.js'
import type { ListenOptions, Transport } from './transport.js'
import { UwsExchange } from './uws-exchange.js'
import type { Uws } from './uws-module.js'
import { webSocketBehavior } from './uws-websocket.js'

/** uWebSockets.js does not say why it could not listen, so a plain socket tries the same. */
async function whyNotListening(host: string, port: number): Promise<unknown> {
  const probe = net.createServer()
  try {
    await once(probe.listen(port, host), 'listening')
    probe.close()
    return 'uWebSockets.js refused the address'
  } catch (error) {
    return error
  }
}

export async function listenWithUws(
  uws: Uws,
  { host, port, maxMessageBytes, onRequest }: ListenOptions,
): Promise<Transport> {
  const state = { keepAlive: true }
  const app = uws.App()
  app.ws(
    '/*',
    webSocketBehavior(maxMessageBytes, (response, request, upgrade) =>
      onRequest(Object.assign(new UwsExchange(response, request, state), { upgrade })),
    ),
  )
  app.any('/*', (response, request) => onRequest(new UwsExchange(response, request, state)))
  // Without the option, a second server on the port would start too, and silently take half of the requests.
  const socket = await new Promise<object | false>((resolve) =>
    app.listen(host, port, uws.LIBUS_LISTEN_EXCLUSIVE_PORT, resolve),
  )
  if (!socket) throw listenFailure(host, port, await whyNotListening(host, port))
  return {
    name: 'uws',
    port: uws.us_socket_local_port(socket),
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
