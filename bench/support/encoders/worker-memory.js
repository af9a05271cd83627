// worker-memory.js TOKENIZER_JSON TEXTS_JSON prints the bytes that a further thread's use of a loaded tokenizer adds
// to the process, once it has counted all of the texts. The thread's own heap, which holds the texts, is left out.
import { once } from 'node:events'
import fs from 'node:fs'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { attachCodec, loadCodec } from '../../../dist/tokenizer/load-codec.js'

async function settledSize() {
  // Pages go back to the system a collection or two after they fall empty.
  for (let round = 0; round < 3; round++) {
    globalThis.gc()
    await new Promise((resolve) => setTimeout(resolve, 50))
  }
  return process.memoryUsage.rss()
}

if (isMainThread) {
  const [tokenizer, textFile] = process.argv.slice(2)
  const texts = JSON.parse(fs.readFileSync(textFile, 'utf8'))
  const codec = loadCodec({ tokenizer })
  await settledSize()
  const worker = new Worker(new URL(import.meta.url), { workerData: { shared: codec.share(), texts } })
  const [added] = await once(worker, 'message')
  // The shared tables last only while this codec is reachable.
  codec.count(texts[0], false)
  console.log(added)
} else {
  const { texts } = workerData
  const before = await settledSize()
  const codec = attachCodec(workerData.shared)
  for (const text of texts) codec.count(text, false)
  parentPort.postMessage((await settledSize()) - before)
  codec.count(texts[0], false)
}
