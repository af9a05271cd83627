import { messageOf, setupFailed } from '../../core/errors.js'
import type { ModelFiles } from '../../hub/model-files.js'
import { readArchitecture } from './architectures.js'
import { type CachePlan, planCache } from './cache-plan.js'
import { Checkpoint } from './checkpoint.js'
import { DecoderGraph } from './decoder-graph.js'
import { usableCores, usableMemoryBytes } from './machine.js'
import { type Decoder, loadRuntime } from './runtime.js'
import type { Quantization } from './weights.js'

const CACHE_SHARE_OF_MEMORY = 1 / 4
/** A step is hundreds of short operators, and each waits for its slowest thread. */
const MAX_THREADS = 16

export interface LoadOptions {
  quantization: Quantization
  maxModelLen?: number | undefined
  maxNumSeqs: number
  cacheBytes?: number | undefined
}

export interface LoadedModel {
  decoder: Decoder
  cache: CachePlan
  vocabSize: number
}

export function loadModel(files: ModelFiles, options: LoadOptions): LoadedModel {
  const runtime = loadRuntime()
  if (files.config === undefined || files.weights.length === 0) {
    const missing = files.config === undefined ? 'config.json' : 'safetensors files'
    throw setupFailed(`${files.source} has no ${missing}. The onnx engine needs a model as \`transformers\` saves it.`)
  }
  const { shape, build } = readArchitecture(files.config)
  const cache = planCache({
    bytesPerToken: 2 * shape.layers * shape.kvHeads * shape.headSize * Float32Array.BYTES_PER_ELEMENT,
    maxPositions: shape.maxPositions,
    maxNumSeqs: options.maxNumSeqs,
    maxModelLen: options.maxModelLen,
    budgetBytes: options.cacheBytes ?? usableMemoryBytes() * CACHE_SHARE_OF_MEMORY,
  })
  const graph = new DecoderGraph(shape, cache, new Checkpoint(files.source, files.weights), options.quantization)
  const model = graph.finish(build(graph))
  try {
    const decoder = new runtime.OnnxDecoder({
      ...model,
      ...shape,
      maxPositions: cache.maxModelLen,
      blocks: cache.blocks,
      blockSize: cache.blockSize,
      threads: Math.min(usableCores(), MAX_THREADS),
      portableOnly: process.env.TOKENDUCT_SIMD === 'scalar',
    })
    return { decoder, cache, vocabSize: shape.vocabSize }
  } catch (error) {
    throw setupFailed(`Cannot load ${files.source}: ${messageOf(error)}.`, error)
  }
}
