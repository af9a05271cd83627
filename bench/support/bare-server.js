// The least that a streaming server can do: each step, it writes a ready-made event to each stream.
// Arguments: the transport, the milliseconds between steps, and a JSON file with the text of each step.
import fs from 'node:fs'
import http from 'node:http'
import { loadUws } from '../../dist/transport/uws-module.js'

const [transport, stepMs, file] = process.argv.slice(2)
const writes = JSON.parse(fs.readFileSync(file, 'utf8')).map((text) => Buffer.from(text))
const streams = new Map()
const announce = (port) => console.log(`listening on http://127.0.0.1:${port}`)

function serveWithUws() {
  const { uws } = loadUws()
  const open = (response) => {
    response.onAborted(() => streams.delete(response))
    streams.set(response, { sent: 0 })
  }
  uws
    .App()
    .post('/*', open)
    .listen('127.0.0.1', 0, (socket) => announce(uws.us_socket_local_port(socket)))
  return (response, bytes, isLast) =>
    response.cork(() => {
      response.write(bytes)
      if (isLast) response.end()
    })
}

function serveWithNode() {
  const server = http.createServer((_, response) => streams.set(response, { sent: 0 }))
  server.listen(0, '127.0.0.1', () => announce(server.address().port))
  return (response, bytes, isLast) => (isLast ? response.end(bytes) : response.write(bytes))
}

const write = transport === 'uws' ? serveWithUws() : serveWithNode()
setInterval(() => {
  streams.forEach((stream, response) => {
    const bytes = writes[stream.sent++]
    const isLast = stream.sent === writes.length
    write(response, bytes, isLast)
    if (isLast) streams.delete(response)
  })
}, Number(stepMs))
