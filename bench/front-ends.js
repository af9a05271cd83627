// Work for each CPU second: our whole process, beside only the front end of NVIDIA Dynamo.
// `node bench/front-ends.js WORD` runs only the workloads with that word in their names.
import { Tokenizer } from '../dist/index.js'
import { familyFolder } from '../test/support/models.js'
import { DYNAMO, dynamoServer } from './support/dynamo.js'
import { median, report, rounded } from './support/report.js'
import { echoServer } from './support/servers.js'
import { timedLoad } from './support/stream-client.js'
import { TRANSPORTS } from './support/transports.js'
import { checkEcho, completion, conversation, proseCutter, requestOf } from './support/workloads.js'

const ROUNDS = 3
/** A server runs for days, so each first gets this long on a load of its own to reach its steady state. */
const WARM_UP_MS = 8000
/** What Dynamo reads from a model's config.json, which the tokenizer's package lacks. */
const QWEN3_CONFIG = {
  architectures: ['Qwen3ForCausalLM'],
  model_type: 'qwen3',
  max_position_embeddings: 40_960,
  vocab_size: 151_936,
  eos_token_id: 151_645,
}

const model = await familyFolder('qwen3')
const tokenizer = await Tokenizer.load(model)
const cut = proseCutter(tokenizer)
const times = (length, make) => Array.from({ length }, make)

/** `clients` gives the bodies that each connection sends in turn, and `work` is what a reply's usage counts for. */
const WORKLOADS = {
  '256 streams at 10 ms a token (output tokens)': {
    stepMs: 10,
    clients: () => times(256, () => [completion(cut(32), 200)]),
    work: (usage) => usage.completion_tokens,
  },
  'Flat out, 32 in and 512 out (output tokens)': {
    stepMs: 0,
    clients: () => times(64, () => times(8, () => completion(cut(32), 512))),
    work: (usage) => usage.completion_tokens,
  },
  'Chats, 10,000 in and 16 out (prompt tokens)': {
    stepMs: 0,
    clients: () => times(32, () => conversation(cut, { turns: 10, meanTokens: 10_000, maxTokens: 16 })),
    work: (usage) => usage.prompt_tokens,
  },
}

async function startServers(stepMs) {
  const servers = {}
  for (const [transport, name] of Object.entries(TRANSPORTS)) {
    const flags = ['--transport', transport, '--echo-step-ms', stepMs]
    servers[name] = await echoServer(model, ...flags, '--max-model-len', QWEN3_CONFIG.max_position_embeddings)
  }
  return { ...servers, [DYNAMO]: await dynamoServer(model, QWEN3_CONFIG, stepMs) }
}

async function measure(server, clients, work) {
  const requests = clients.map((bodies) => bodies.map(requestOf))
  const { cpuSeconds, seconds, replies } = await timedLoad(server, requests)
  const usages = clients.flat().map((body, index) => checkEcho(tokenizer, body, replies[index]))
  const sum = (count) => usages.reduce((total, usage) => total + count(usage), 0)
  return {
    'work a CPU second': sum(work) / cpuSeconds,
    'CPU seconds': cpuSeconds,
    seconds,
    'output tokens a read': sum((usage) => usage.completion_tokens) / replies.flat().length,
  }
}

/** The servers take turns with the same requests, so that a busy spell on the machine falls on all of them. */
async function compare(label, { stepMs, clients, work }) {
  const servers = Object.entries(await startServers(stepMs))
  const runs = Object.fromEntries(servers.map(([name]) => [name, []]))
  const warmUp = clients().map((bodies) => bodies.map(requestOf))
  for (const [, server] of servers) {
    for (const until = Date.now() + WARM_UP_MS; Date.now() < until; ) await timedLoad(server, warmUp)
  }
  for (let round = 0; round < ROUNDS; round++) {
    const load = clients()
    for (const [name, server] of servers) runs[name].push(await measure(server, load, work))
  }
  await Promise.all(servers.map(([, server]) => server.stop()))

  const mediansOf = (own) =>
    Object.fromEntries(Object.keys(own[0]).map((key) => [key, rounded(median(own.map((run) => run[key])))]))
  console.log(`\n${label}: the median round`)
  console.table(Object.fromEntries(Object.entries(runs).map(([name, own]) => [name, mediansOf(own)])))
  return Object.fromEntries(
    Object.entries(runs).map(([name, own]) => [name, median(own.map((run) => run['work a CPU second']))]),
  )
}

const ratioColumn = (name) => `Ratio, ${name}`
const rows = {}
for (const [label, workload] of Object.entries(WORKLOADS)) {
  if (!label.includes(process.argv[2] ?? '')) continue
  const rates = await compare(label, workload)
  const ratios = Object.values(TRANSPORTS).map((name) => [ratioColumn(name), rates[name] / rates[DYNAMO]])
  rows[label] = { ...rates, ...Object.fromEntries(ratios) }
}
report('front-ends', 'Tokens a CPU second', rows, Object.values(TRANSPORTS).map(ratioColumn))
