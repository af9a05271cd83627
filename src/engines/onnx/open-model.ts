import type { ModelFiles } from '../../hub/model-files.js'
import type { LoadedModel, LoadOptions } from './decoder.js'
import { loadExport } from './export/load-export.js'
import { loadModel } from './load-model.js'

export const openModel = (files: ModelFiles, options: LoadOptions): LoadedModel =>
  files.onnxExport ? loadExport(files, files.onnxExport, options) : loadModel(files, options)
