// One tokenizer of each shape that the library and the commands must serve.
import { vi } from 'vitest'
import { Tokenizer } from '../../dist/index.js'
import { FAMILIES, familyFolder, GPT2, hubModel, ifReachable, SMOLLM2 } from '../support/models.js'

export const BERT = 'google-bert/bert-base-uncased'
export const T5 = 'google-t5/t5-small'

const hubFile = async (id) => (await ifReachable(hubModel(id)))?.tokenizer

async function familyFile(name) {
  const folder = await ifReachable(familyFolder(name))
  return folder && `${folder}/tokenizer.json`
}

export const FILES = {
  gpt2: await hubFile(GPT2),
  smollm2: await hubFile(SMOLLM2),
  qwen3: await familyFile('qwen3'),
  llama2: await familyFile('llama2'),
  bert: await hubFile(BERT),
  t5: await hubFile(T5),
}

/** With the families whose large files only the quicker tests load. */
export const ALL_FILES = { ...FILES }
for (const name of FAMILIES) ALL_FILES[name] ??= await familyFile(name)

export async function loadOn(backend, file) {
  if (backend === 'js') vi.stubEnv('TOKENDUCT_NATIVE', '0')
  try {
    return await Tokenizer.load(file)
  } finally {
    vi.unstubAllEnvs()
  }
}

/** Calls `load` at the first use only. */
export function lazily(load) {
  let loaded
  return () => {
    loaded ??= load()
    return loaded
  }
}

// biome-ignore format: a table
export const WORDS = [
  ' ', ' ', ' the', ' owl', ' Tokenizers', 'un', 'believable', '.', ', ', "'s", '\n', '\n\n', '  ', '\t', '2024', '7',
  ' café', ' Ünï', '漢字', 'の', ' 한국어', ' слово', '🦉', ' ☃', '(x)', '—',
]
