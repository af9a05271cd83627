import { once } from 'node:events'
import http from 'node:http'
import { text } from 'node:stream/consumers'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { BrowserGuard } from '../../dist/server/browser-guard.js'
import { Upload } from '../../dist/server/upload.js'
import { ENDLESS, serveForSuite, serveForTest, TRANSPORTS, textOf } from '../support/echo-server.js'
import { hubModel, ifReachable, SMOLLM2 } from '../support/models.js'

const model = (await ifReachable(hubModel(SMOLLM2)))?.tokenizer
const COMPLETIONS = '/v1/completions'

/** `fetch` will not send these headers as they are. */
async function post(server, headers, body = '{"prompt":"x"}') {
  const [response] = await once(
    http.request(server.url + COMPLETIONS, { method: 'POST', headers, agent: false }).end(body),
    'response',
  )
  return { status: response.statusCode, headers: response.headers, text: await text(response) }
}

describe.skipIf(!model).each(TRANSPORTS)('on %s', (transport) => {
  const start = (options) => serveForTest(model, { transport, ...options })
  const guarded = serveForSuite(model, {
    transport,
    allowedOrigins: ['https://App.example/'],
    allowedHosts: ['llm.internal'],
  })

  test.each([
    [{ origin: 'https://elsewhere.example' }, 403],
    [{ origin: 'null' }, 403],
    [{ origin: 'https://app.example.elsewhere.example' }, 403],
    [{ origin: 'http://app.example' }, 403],
    [{ origin: 'http://localhost:3000', host: 'localhost:8000' }, 403],
    [{ origin: 'http://rebound.example:8000', host: 'rebound.example:8000' }, 403],
    [{ host: '127.0.0.1.rebound.example' }, 403],
    [{ origin: 'http://localhost:8000', host: 'localhost:8000' }, 200],
    [{ origin: 'https://llm.internal', host: 'LLM.internal:443' }, 200],
    [{ host: '[::1]:8000' }, 200],
    [{ connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' }, 200],
  ])('%j gets %i, with no CORS headers', async (headers, status) => {
    const reply = await post(await guarded(), headers)
    expect([reply.status, reply.headers['access-control-allow-origin']]).toEqual([status, undefined])
    expect(reply.text).toMatch(status === 403 ? /--allowed-(origins|hosts)/ : /"text":"x"/)
  })

  test('a listed origin passes its preflight, and can read replies, streams and errors', async () => {
    const server = await guarded()
    const origin = 'https://app.example'
    const asked = {
      origin,
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'authorization,x-stainless-os',
    }
    const { status, headers } = await server.send('OPTIONS', COMPLETIONS, undefined, asked)
    expect([
      status,
      ...['origin', 'methods', 'headers'].map((name) => headers.get(`access-control-allow-${name}`)),
    ]).toEqual([204, origin, 'POST', 'authorization,x-stainless-os'])
    for (const body of ['{"prompt":"x"}', '{"prompt":"x","stream":true}', '{']) {
      expect((await post(server, { origin }, body)).headers).toMatchObject({
        'access-control-allow-origin': origin,
        vary: 'origin',
      })
    }
  })

  test('an upload that pauses gets 408 and is closed', async () => {
    const server = await start({ uploadTimeout: 0.3 })
    const socket = server.connect()
    socket.write(`${server.head(COMPLETIONS, 1000)}{"prompt":`)
    expect(await text(socket)).toMatch(/^HTTP\/1.1 408.*--upload-timeout/s)
    await server.untilActive(0)
  })

  test('large bodies share --max-inflight-bytes, which never shuts out a small one', async () => {
    const server = await start({ maxInflightBytes: 300_000 })
    const large = { prompt: 'x', user: 'u'.repeat(200_000) }
    const announcing = server.connect()
    announcing.write(server.head(COMPLETIONS, 299_000))
    await server.untilActive(1)
    await server.ok(COMPLETIONS, large)
    announcing.write(' '.repeat(298_000))
    await expect.poll(async () => (await server.get('/status')).json.requests.bytes).toBe(298_000)
    for (const body of [JSON.stringify(large), new Blob([JSON.stringify(large)]).stream()]) {
      const response = await fetch(server.url + COMPLETIONS, { method: 'POST', body, duplex: 'half' })
      expect([response.status, await response.text()]).toEqual([503, expect.stringContaining('--max-inflight-bytes')])
    }
    await server.ok(COMPLETIONS, { prompt: 'x', user: 'u'.repeat(10_000) })
    announcing.destroy()
    await server.untilActive(0)
    expect((await server.get('/status')).json.requests.bytes).toBe(0)
  })

  test('a request that outwaits --queue-timeout gets 503, and a reply too large to hold gets 400', async () => {
    const server = await start({ maxNumSeqs: 1, echoStepMs: 5, queueTimeout: 0.2 })
    await once(server.open(COMPLETIONS, ENDLESS), 'data')
    expect((await server.post(COMPLETIONS, { prompt: 'x' })).json.error).toMatchObject({
      code: 'queue_timeout',
      message: /0.2 s/,
    })
    expect((await server.post(COMPLETIONS, { ...ENDLESS, stream: false, n: 5 })).json.error.message).toMatch(
      /held whole may have 4194304/,
    )
  })

  test('two requests with one X-Request-Id are still two', async () => {
    const server = await start({ echoStepMs: 2 })
    const leaving = server.open(COMPLETIONS, ENDLESS, 'X-Request-Id: same\r\n')
    await once(leaving, 'data')
    const body = JSON.stringify({ ...ENDLESS, max_tokens: 90 })
    const staying = await fetch(server.url + COMPLETIONS, { method: 'POST', body, headers: { 'x-request-id': 'same' } })
    leaving.destroy()
    expect([staying.headers.get('x-request-id'), (await staying.text()).match(/" one"/g).length]).toEqual(['same', 30])
  })

  test('with n = 2, each choice has its role first and exactly one finish reason, last', async () => {
    const events = await (await guarded()).events('/v1/chat/completions', {
      messages: [{ role: 'user', content: 'a' }],
      n: 2,
      max_tokens: 3,
    })
    for (const index of [0, 1]) {
      const own = events.flatMap(({ choices }) => choices.filter((choice) => choice.index === index))
      expect([own[0].delta.role, own.map((choice) => choice.finish_reason), textOf(events, index)]).toEqual([
        'assistant',
        [null, null, 'length'],
        'system\n',
      ])
    }
  })

  test('start-up says when the transport cannot honour a timeout', async () => {
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
    onTestFinished(() => write.mockRestore())
    await start({ stallTimeout: 60, logLevel: 'warn' })
    expect(write.mock.calls.some(([line]) => /--stall-timeout 60 cannot be honoured/.test(line))).toBe(
      transport === 'uws',
    )
  })
})

test('beyond loopback any Host will do, and a foreign Origin still will not', () => {
  const guard = new BrowserGuard({ host: '0.0.0.0' }, '0.0.0.0')
  const screen = (headers) => guard.screen({ header: (name) => headers[name] })?.code
  expect([screen({ host: 'llm.example' }), screen({ host: 'llm.example', origin: 'https://other.example' })]).toEqual([
    undefined,
    'forbidden_origin',
  ])
})

test('an upload keeps its bytes however they come, and a trickle runs out of time where a steady one does not', () => {
  const bytes = Uint8Array.from({ length: 60_000 }, (_, index) => index * 7)
  for (const size of [1, 1000, 20_000, 60_000]) {
    const upload = new Upload()
    for (let at = 0; at < bytes.length; at += size) upload.add(bytes.subarray(at, at + size))
    expect(Buffer.compare(upload.take(), bytes)).toBe(0)
  }
  const secondsAllowedAt = (bytesPerSecond) => {
    const upload = new Upload()
    let second = 0
    for (; second < 100 && !upload.lateness(1000 * second, 10); second++) upload.add(bytes.subarray(0, bytesPerSecond))
    return second
  }
  expect([secondsAllowedAt(1), secondsAllowedAt(20_000)]).toEqual([11, 100])
})
