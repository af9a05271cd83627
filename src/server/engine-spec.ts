import type { EngineSpec } from '../engines/create-engine.js'
import type { ModelFiles } from '../hub/model-files.js'
import type { Codec } from '../tokenizer/codec.js'
import type { ModelTraits } from '../tokenizer/model-traits.js'
import type { Settings } from './settings.js'

/** Tokenizers differ most on digits, runs of space and other scripts. */
const SAMPLE_TEXT = "It's 12345 o'clock:\n    naïve 東京 🦉"

/** The settings and files that the scheduler's thread makes its engine from. */
export function engineSpecOf(settings: Settings, files: ModelFiles, codec: Codec, traits: ModelTraits): EngineSpec {
  const { engine, device, quantization, maxModelLen, maxNumSeqs, threads, cacheDir } = settings
  if (engine === 'onnx') {
    const { maxNumBatchedTokens, prefixCaching, kvCacheBytes: cacheBytes } = settings
    const batching = { maxNumSeqs, maxNumBatchedTokens, prefixCaching, cacheBytes }
    return { kind: 'onnx', files, device, quantization, maxModelLen, threads, cacheDir, ...batching }
  }
  if (engine === 'echo') {
    return {
      kind: 'echo',
      eosId: traits.eosIds[0],
      tokensPerStep: settings.echoTokensPerStep,
      stepMs: settings.echoStepMs,
    }
  }
  const { engineUrl: urls = [], engineApiKey: apiKey, engineRetries: retries, engineModel } = settings
  const sample = {
    text: SAMPLE_TEXT,
    ids: Array.from(codec.encodeWithin(SAMPLE_TEXT, false, Number.MAX_SAFE_INTEGER)!),
  }
  const local = { engineModel, vocabSize: codec.vocabSize, table: codec.tokenTable(), sample }
  const modelNames = [settings.model, settings.servedModelName]
  return { kind: 'remote', protocol: engine, routing: settings.engineRouting, modelNames, urls, apiKey, retries, local }
}
