import { createHash } from 'node:crypto'
import { once } from 'node:events'
import http from 'node:http'

export const COMMIT = 'c0'.repeat(20)

const hashOf = (name, bytes) =>
  (name.endsWith('.safetensors') ? createHash('sha256') : createHash('sha1').update(`blob ${bytes.length}\0`))
    .update(bytes)
    .digest('hex')

/** A Hub with one model. `intercept` sees each request first, and returns true when it has answered. */
export async function startMockHub(files, { api = false, headers = true, ranges = true, intercept } = {}) {
  const requests = []
  const server = http.createServer((request, response) => {
    const name = /\/resolve\/[^/]+\/(.+)/.exec(request.url)?.[1]
    const seen = { method: request.method, name, range: request.headers.range, token: request.headers.authorization }
    requests.push(seen)
    if (intercept?.(seen, response, request)) return
    if (api && request.url.startsWith('/api/models/')) {
      return response.end(
        JSON.stringify({ sha: COMMIT, siblings: Object.keys(files).map((rfilename) => ({ rfilename })) }),
      )
    }
    if (!Object.hasOwn(files, name)) return response.writeHead(404).end()
    const bytes = Buffer.from(files[name])
    const start = ranges && seen.range ? Number(/\d+/.exec(seen.range)[0]) : 0
    response.writeHead(start > 0 ? 206 : 200, {
      'content-length': bytes.length - start,
      ...(start > 0 && { 'content-range': `bytes ${start}-${bytes.length - 1}/${bytes.length}` }),
      ...(headers && { 'x-repo-commit': COMMIT, etag: `"${hashOf(name, bytes)}"` }),
    })
    response.end(bytes.subarray(start))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    close: () => server.close().closeAllConnections(),
  }
}
