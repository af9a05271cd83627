// A worker of encodeBatch on the JS backend.
import { workerData } from 'piscina'
import type { Slice } from './batch.js'
import { attachCodec } from './load-codec.js'

const codec = attachCodec(workerData)

export default ({ texts, addSpecialTokens }: Slice): Uint32Array[] =>
  texts.map((text) => codec.encode(text, addSpecialTokens))
