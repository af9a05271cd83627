// The least that a proxy can do: it passes a body on, and writes each chunk of the reply as it comes, unread.
// It uses undici's lowest interface over kept connections, with no streams between. Arguments: the transport, the URL.
import http from 'node:http'
import { Pool } from 'undici'
import { loadUws } from '../../dist/transport/uws-module.js'

const [transport, upstream] = process.argv.slice(2)
const pool = new Pool(upstream, { headersTimeout: 0, bodyTimeout: 0 })
const announce = (port) => console.log(`listening on http://127.0.0.1:${port}`)

function relay(chunks, write, end) {
  const headers = { 'content-type': 'application/json' }
  pool.dispatch(
    { method: 'POST', path: '/v1/completions', headers, body: Buffer.concat(chunks) },
    {
      onRequestStart: () => undefined,
      onResponseData: (_, chunk) => write(chunk),
      onResponseEnd: end,
      onResponseError(_, error) {
        throw error
      },
    },
  )
}

function onUwsRequest(response) {
  const chunks = []
  const write = (chunk) => response.cork(() => response.write(chunk))
  response.onAborted(() => undefined)
  response.onData((chunk, isLast) => {
    chunks.push(Buffer.from(chunk.slice(0)))
    if (isLast) relay(chunks, write, () => response.cork(() => response.end()))
  })
}

function onNodeRequest(request, response) {
  const chunks = []
  const write = (chunk) => response.write(chunk)
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => relay(chunks, write, () => response.end()))
}

if (transport === 'uws') {
  const { uws } = loadUws()
  const app = uws.App().post('/*', onUwsRequest)
  app.listen('127.0.0.1', 0, (socket) => announce(uws.us_socket_local_port(socket)))
} else {
  const server = http.createServer({ noDelay: true }, onNodeRequest)
  server.listen(0, '127.0.0.1', () => announce(server.address().port))
}
