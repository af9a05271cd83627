// Real byte-level files are recognised, and a real vocabulary serves under the patterns whose own files are out of reach.

import fs from 'node:fs'
import { expect, test } from 'vitest'
import { effort, some } from '../support/effort.js'
import { familyFolder, GPT2, hubModel, orSkip } from '../support/models.js'
import { expectParity, loadOnEachKernel, randomTexts, rust, temporaryFile } from './reference.js'
import { OTHER_SPELLINGS, PATTERNS, SPLIT_ATOMS } from './split-patterns.js'

async function expectNativeParity(file) {
  const codecs = loadOnEachKernel(file)
  expect(codecs[0].fallbackReason).toBeUndefined()
  await expectParity(
    codecs,
    rust.Tokenizer.fromFile(file),
    randomTexts(effort(150, 400), [...SPLIT_ATOMS, '<mask>', '</s>'], 6),
  )
}

test.for(some(2, ['llama3_1', 'deepseek_v3', 'gptoss']))('%s has the ids of the reference', async (family, context) => {
  await expectNativeParity(`${await orSkip(context, familyFolder(family))}/tokenizer.json`)
})

test('so has RoBERTa', async (context) => {
  await expectNativeParity((await orSkip(context, hubModel('FacebookAI/roberta-base'))).tokenizer)
})

test.for([
  ['Qwen 3.5', { normalizer: { type: 'NFC' }, pre_tokenizer: PATTERNS.qwen35 }],
  ['Tekken', { pre_tokenizer: PATTERNS.tekken }],
  ['Phi-4', { pre_tokenizer: OTHER_SPELLINGS['llama3-removed'] }],
])("so has GPT-2's vocabulary under the steps of %s", async ([, steps], context) => {
  const { tokenizer } = await orSkip(context, hubModel(GPT2))
  await expectNativeParity(temporaryFile({ ...JSON.parse(fs.readFileSync(tokenizer, 'utf8')), ...steps }))
})
