import fs from 'node:fs'
import path from 'node:path'
import * as names from './file-names.js'
import { intactFile } from './intact-file.js'
import { noConfig, noShards, noTokenizer, noWeights } from './missing-files.js'
import type { ModelFiles } from './model-files.js'

/** Empty when the folder is missing or cannot be listed. */
export function namesIn(folder: string): string[] {
  try {
    return fs.readdirSync(folder).sort()
  } catch {
    return []
  }
}

function chatTemplatesIn(folder: string): Record<string, string> {
  const files: [string, string | undefined][] = []
  for (const base of namesIn(path.join(folder, names.TEMPLATE_FOLDER))) {
    const name = names.templateNameOf(`${names.TEMPLATE_FOLDER}/${base}`)
    if (name !== undefined) files.push([name, intactFile(path.join(folder, names.TEMPLATE_FOLDER, base))])
  }
  files.push(['default', intactFile(path.join(folder, names.CHAT_TEMPLATE))])
  return Object.fromEntries(files.filter((entry): entry is [string, string] => entry[1] !== undefined))
}

/** A single file wins over an index, as it does in `transformers`. */
function weightsIn(folder: string): string[] {
  const single = intactFile(path.join(folder, names.WEIGHTS))
  if (single !== undefined) return [single]
  const index = intactFile(path.join(folder, names.WEIGHTS_INDEX))
  if (index === undefined) throw noWeights(folder, namesIn(folder))
  const shards = names.shardNamesOf(index)
  const missing = shards.filter((shard) => intactFile(path.join(folder, shard)) === undefined)
  if (missing.length > 0) throw noShards(folder, missing, shards.length)
  return shards.map((shard) => path.join(folder, shard))
}

export interface FolderRequest {
  source: string
  weights: boolean
  tokenizerName?: string
}

/** Finds a model's files in a folder of the user's, or in a snapshot of the cache. */
export function readModelFolder(folder: string, request: FolderRequest): ModelFiles {
  const find = (name: string): string | undefined => intactFile(path.join(folder, name))
  const tokenizer = find(request.tokenizerName ?? names.TOKENIZER)
  if (tokenizer === undefined) throw noTokenizer(folder, namesIn(folder))
  const weights = request.weights ? weightsIn(folder) : []
  const config = find(names.CONFIG)
  if (request.weights && config === undefined) throw noConfig(folder)
  return {
    source: request.source,
    tokenizer,
    tokenizerConfig: find(names.TOKENIZER_CONFIG),
    specialTokensMap: find(names.SPECIAL_TOKENS_MAP),
    config,
    generationConfig: find(names.GENERATION_CONFIG),
    chatTemplates: chatTemplatesIn(folder),
    weights,
  }
}
