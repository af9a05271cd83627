import type { ModelFiles } from '../../hub/model-files.js'
import type { LoadedModel, LoadOptions } from './decoder.js'
import { loadModel } from './load-model.js'

export const openModel = (files: ModelFiles, options: LoadOptions): LoadedModel => loadModel(files, options)
