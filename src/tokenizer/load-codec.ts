import type { ModelFiles } from '../hub/model-files.js'
import type { Codec, SharedCodec } from './codec.js'
import { JsCodec, type SharedJsCodec } from './js-codec.js'

export function loadCodec(files: ModelFiles): Codec {
  return new JsCodec({ file: files.tokenizer, fallbackReason: 'the addon has no tokenizer' })
}

/** Opens, on this thread, a codec that another thread loaded. */
export function attachCodec(shared: SharedCodec): Codec {
  return new JsCodec(shared as SharedJsCodec)
}
