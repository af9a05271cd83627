// Where Optimum, Transformers.js and onnxruntime-genai put a decoder's graph.

export type WantedQuantization = 'auto' | 'none' | 'int8' | 'int4'

export const EXPORT_FOLDER = 'onnx'
const STEMS = ['model', 'decoder_model_merged']
const INT8 = ['_quantized', '_int8', '_uint8', '_q8']
const SUFFIXES: Record<WantedQuantization, string[]> = {
  none: ['', '_fp16'],
  int8: INT8,
  int4: ['_q4', '_int4', '_q4f16', '_bnb4'],
  // Published int8 graphs round their activations too, which costs accuracy, and a CPU is slow at float16.
  auto: ['', ...INT8, '_q4', '_int4', '_fp16', '_q4f16', '_bnb4'],
}

/** The names that promise this quantization, best first. */
export const graphNamesOf = (quantization: WantedQuantization): string[] =>
  SUFFIXES[quantization].flatMap((suffix) =>
    STEMS.flatMap((stem) => [`${stem}${suffix}.onnx`, `${EXPORT_FOLDER}/${stem}${suffix}.onnx`]),
  )

/** The other names follow, since a lone `model.onnx` may hold any quantization. */
export const graphCandidates = (quantization: WantedQuantization = 'auto'): string[] => [
  ...new Set([...graphNamesOf(quantization), ...graphNamesOf('auto')]),
]
