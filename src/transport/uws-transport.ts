import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import net from 'node:net'
import { listenFailure } from './listen-failure.js'
import type { ListenOptions, Transport } from './transport.js'
import { UwsExchange } from './uws-exchange.js'
import type { Uws } from './uws-module.js'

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

export async function listenWithUws(uws: Uws, { host, port, onRequest }: ListenOptions): Promise<Transport> {
  // A name is resolved here, so that both transports bind the same one of its addresses.
  const { address } = await lookup(host).catch((error: unknown) => Promise.reject(listenFailure(host, port, error)))
  const state = { keepAlive: true }
  const app = uws.App()
  app.any('/*', (response, request) => onRequest(new UwsExchange(response, request, state)))
  // Without the option, a second server on the port would start too, and silently take half of the requests.
  const socket = await new Promise<object | false>((resolve) =>
    app.listen(address, port, uws.LIBUS_LISTEN_EXCLUSIVE_PORT, resolve),
  )
  if (!socket) throw listenFailure(host, port, await whyNotListening(address, port))
  return {
    name: 'uws',
    port: uws.us_socket_local_port(socket),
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
