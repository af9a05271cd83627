// Encoding speed in MB per CPU second: one pass over unseen text, in 4 KB calls, from a string to ids.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import os from 'node:os'
import { Tokenizer as JsTokenizer } from '@huggingface/tokenizers'
import { Tokenizer } from '../dist/index.js'
import { familyFolder, GPT2, hubModel, SMOLLM2 } from '../test/support/models.js'
import { CORPUS_NAMES, readCorpus } from './support/corpus.js'

process.env.TOKENIZERS_PARALLELISM = 'false'
const rust = createRequire(import.meta.url)('tokenizers')

/** The peers are too slow for a whole corpus, so they take this many documents, evenly spread over it. */
const PEER_DOCUMENTS = 150

/** Each gives a fresh `documents => ids`, whose caches are empty. */
const PEERS = {
  'tokenizers (Rust)'(file) {
    const tokenizer = rust.Tokenizer.fromFile(file)
    return async (documents) => {
      const ids = []
      for (const text of documents) ids.push((await tokenizer.encode(text, null, { addSpecialTokens: false })).getIds())
      return ids
    }
  },
  '@huggingface/tokenizers'(file) {
    const tokenizer = new JsTokenizer(JSON.parse(fs.readFileSync(file, 'utf8')), {})
    return (documents) => documents.map((text) => tokenizer.encode(text, { add_special_tokens: false }).ids)
  },
}

async function measure(encodeAll, documents) {
  const bytes = documents.reduce((sum, text) => sum + Buffer.byteLength(text), 0)
  globalThis.gc?.()
  // The collector's threads go on sweeping for a moment, and their time would count as ours.
  await new Promise((resolve) => setTimeout(resolve, 100))
  const start = process.cpuUsage()
  const ids = await encodeAll(documents)
  const { user, system } = process.cpuUsage(start)
  return { ids, rate: bytes / (user + system) }
}

async function compare(file, documents) {
  const tokenizer = await Tokenizer.load(file)
  const ours = await measure((all) => all.map((text) => tokenizer.encode(text, { addSpecialTokens: false })), documents)
  const stride = Math.ceil(documents.length / PEER_DOCUMENTS)
  const sample = (items) => items.filter((_, index) => index % stride === 0)
  const row = { tokenduct: Math.round(ours.rate) }
  const rates = []
  for (const [name, load] of Object.entries(PEERS)) {
    const theirs = await measure(load(file), sample(documents))
    const same = sample(ours.ids).every((ids, index) => ids.join() === theirs.ids[index].join())
    assert(same, `our ids differ from those of ${name} for ${file}`)
    row[name] = Number(theirs.rate.toFixed(1))
    rates.push(theirs.rate)
  }
  return { ...row, 'times Rust': Math.round(ours.rate / rates[0]) }
}

const files = {
  'GPT-2': (await hubModel(GPT2)).tokenizer,
  SmolLM2: (await hubModel(SMOLLM2)).tokenizer,
  'Qwen 3': `${await familyFolder('qwen3')}/tokenizer.json`,
}
console.log(`Encoding, in MB per CPU second (${os.cpus()[0]?.model}, Node ${process.versions.node})`)
const rows = {}
for (const corpus of CORPUS_NAMES) {
  const documents = readCorpus(corpus)
  for (const [model, file] of Object.entries(files)) rows[`${model}, ${corpus}`] = await compare(file, documents)
}
console.table(rows)
console.log('The ids were equal on every document that the peers encoded.')
