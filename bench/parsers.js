// CPU for each streamed token with the parsers on, beside the same text on the fast lane. It is the whole process's.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { Tokenizer } from '../dist/index.js'
import { familyFolder } from '../test/support/models.js'
import { scriptedTemplate } from '../test/support/scripted.js'
import { median, report } from './support/report.js'
import { echoServer } from './support/servers.js'
import { bodyOf, httpRequest, timedLoad } from './support/stream-client.js'

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5)
const LOADS = {
  Paced: { streams: 256, requests: 1, tokens: 200, stepMs: 10 },
  'Flat out': { streams: 64, requests: 3, tokens: 2000, stepMs: 0 },
}

const SENTENCE = 'The test fails because the cache is read before it is filled, so I will move that call down.'
/** A short call is held until it ends. These few tokens make it long, so that all of the text streams. */
const RULE = '-'.repeat(512)
const SCRIPTS = {
  reasoning: (text) => `<think>\n${text}\n</think>`,
  content: (text) => text,
  short: () => 'Yes',
  arguments: (text) =>
    `<tool_call>\n{"name": "write", "arguments": {"rule": "${RULE}", "text": "${text}"} }\n</tool_call>`,
}
// These never match.
const stop = ['\nUser:', '</answer>']
const [name, parameters] = ['write', { type: 'object', properties: { text: { type: 'string' } } }]
const messagesOf = (content) => [{ role: 'user', content }]

/** Each API's request for a script, and the text that an event holds of each kind. */
const APIS = {
  Chat: {
    route: '/v1/chat/completions',
    body: (kind) => ({
      messages: messagesOf(kind),
      stop,
      tools: [{ type: 'function', function: { name, parameters } }],
    }),
    reasoning: ({ choices }) => choices[0].delta.reasoning_content,
    content: ({ choices }) => choices[0].delta.content,
    arguments: ({ choices }) => choices[0].delta.tool_calls?.[0].function.arguments,
  },
  Responses: {
    route: '/v1/responses',
    body: (kind) => ({ input: kind, tools: [{ type: 'function', name, parameters }] }),
    content: ({ type, delta }) => type === 'response.output_text.delta' && delta,
  },
  Messages: {
    route: '/v1/messages',
    body: (kind) => ({
      messages: messagesOf(kind),
      max_tokens: 4000,
      stop_sequences: stop,
      tools: [{ name, input_schema: parameters }],
    }),
    content: ({ delta }) => delta?.text,
  },
}
const PLAIN = { ...APIS.Chat, body: (kind) => ({ messages: messagesOf(kind), stop }) }

const model = await familyFolder('qwen3')
const tokenizer = await Tokenizer.load(model)
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-bench-'))
process.on('exit', () => fs.rmSync(folder, { recursive: true }))

function serverThatSays(text, ...flags) {
  const branches = Object.entries(SCRIPTS).map(
    ([kind, script]) => `{% if messages[-1].content == '${kind}' %}${script(text)}{% endif %}`,
  )
  const file = path.join(folder, 'template.jinja')
  fs.writeFileSync(file, scriptedTemplate(model, branches.join('')))
  return echoServer(model, '--chat-template', file, ...flags)
}

function check(api, kind, text, replies) {
  const [first, ...others] = replies.map(bodyOf)
  const events = Array.from(first.matchAll(/^data: (\{.*)/gm), ([, json]) => JSON.parse(json))
  const texts = events.map(api[kind]).filter(Boolean)
  assert.equal(kind === 'arguments' ? JSON.parse(texts.join('')).text : texts.join(''), text)
  assert(texts.length > text.split(' ').length, 'Tokens shared events')
  // Replies differ only in their ids, their times and the digits of their cached tokens.
  for (const other of others) assert(Math.abs(other.length - first.length) < 8)
}

/** `token` is what a long reply costs beyond a reply of one word, and `all` includes the request's own cost. */
async function microsOf(server, api, kind, text, { streams, requests }) {
  const loadOf = (script) => {
    const request = httpRequest(api.route, { model: 'm', stream: true, ...api.body(script) })
    return timedLoad(server, Array(streams).fill(Array(requests).fill(request)))
  }
  const [short, long] = [await loadOf('short'), await loadOf(kind)]
  check(api, kind, text, long.replies)
  const tokens = long.replies.length * tokenizer.count(SCRIPTS[kind](text))
  return { token: ((long.cpuSeconds - short.cpuSeconds) * 1e6) / tokens, all: (long.cpuSeconds * 1e6) / tokens }
}

const cases = Object.entries(APIS).flatMap(([label, api]) =>
  Object.keys(SCRIPTS).flatMap((kind) => (kind in api ? { label: `${label}, ${kind}`, api, kind } : [])),
)
const rows = {}
for (const [pace, load] of Object.entries(LOADS)) {
  const text = Array(Math.round(load.tokens / tokenizer.count(SENTENCE)))
    .fill(SENTENCE)
    .join(' ')
  const flags = ['--echo-step-ms', load.stepMs]
  const parsed = await serverThatSays(text, ...flags)
  const plain = await serverThatSays(text, ...flags, '--tool-call-parser', 'none', '--reasoning-parser', 'none')
  const pairs = cases.map(() => [])
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [at, { api, kind }] of cases.entries()) {
      const off = await microsOf(plain, PLAIN, 'content', text, load)
      pairs[at].push({ off, on: await microsOf(parsed, api, kind, text, load) })
    }
  }
  await Promise.all([parsed.stop(), plain.stop()])
  for (const [at, { label }] of cases.entries()) {
    // The first round warms up.
    const medianOf = (figure) => median(pairs[at].slice(1).map(figure))
    rows[`${pace}: ${label}`] = {
      Parsed: medianOf(({ on }) => on.token),
      Plain: medianOf(({ off }) => off.token),
      Ratio: medianOf(({ on, off }) => on.token / off.token),
      'Ratio, with requests': medianOf(({ on, off }) => on.all / off.all),
    }
  }
}
report('parsers', 'CPU µs a token', rows, ['Ratio', 'Ratio, with requests'])
