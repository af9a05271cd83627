import { messageOf, setupFailed } from '../../core/errors.js'
import type { ModelFiles } from '../../hub/model-files.js'
import { portableOnly } from './addon.js'
import { readArchitecture } from './architectures.js'
import { planCache } from './cache-plan.js'
import { Checkpoint } from './checkpoint.js'
import { CpuOperators } from './cpu-operators.js'
import type { LoadedModel, LoadOptions } from './decoder.js'
import { DecoderGraph } from './decoder-graph.js'
import { threadCount, usableMemoryBytes } from './machine.js'
import { OnnxGraph } from './onnx-graph.js'
import { loadRuntime } from './runtime.js'
import { withConvertedWeights } from './weight-cache.js'
import { Weights } from './weights.js'

const CACHE_SHARE_OF_MEMORY = 1 / 4

/** Builds a graph for a model in safetensors, and opens a session on it. */
export function loadModel(files: ModelFiles, options: LoadOptions): LoadedModel {
  const runtime = loadRuntime()
  if (options.device !== 'auto' && options.device !== 'cpu') {
    throw setupFailed(`--device ${options.device} is not available: the onnx engine runs on \`cpu\`.`)
  }
  const quantization = options.quantization === 'auto' ? 'int8' : options.quantization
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
  const onnx = new OnnxGraph()
  const weights = new Weights(onnx, new Checkpoint(files.source, files.weights), { processor: 'cpu', quantization })
  const decoderGraph = new DecoderGraph(shape, cache, new CpuOperators(onnx, weights))
  const graph = decoderGraph.finish(build(decoderGraph))
  try {
    const decoder = withConvertedWeights(
      weights.layout,
      options,
      (weightsFolder) =>
        new runtime.OnnxDecoder({
          graph,
          weightsFolder,
          device: 'cpu',
          ...shape,
          maxPositions: cache.maxModelLen,
          blocks: cache.blocks,
          blockSize: cache.blockSize,
          threads: threadCount(options.threads),
          portableOnly: portableOnly(),
        }),
    )
    return { decoder, cache, vocabSize: shape.vocabSize, device: 'cpu', quantization }
  } catch (error) {
    throw setupFailed(`Cannot load ${files.source}: ${messageOf(error)}.`, error)
  }
}
