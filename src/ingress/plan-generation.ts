import { invalidRequest, TokenductError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import type { ReplySpec, Submission } from '../core/messages.js'
import { mix64 } from '../core/request-key.js'
import type { Sampling } from '../core/sampling.js'
import type { GenerationFields } from '../dialects/openai/requests.js'
import type { Codec } from '../tokenizer/codec.js'
import { readStops } from '../tokenizer/stops.js'
import { PROMPT_CONTEXT_IDS } from '../tokenizer/token-decoder.js'
import type { IngressJob } from './job.js'
import { checkIds } from './prompts.js'

export interface Generation {
  dialect: ReplySpec['dialect']
  fields: GenerationFields
  prompts: Uint32Array[]
}

const DIALECTS = {
  chat: { promptField: 'messages', defaultMaxTokens: Number.POSITIVE_INFINITY },
  completions: { promptField: 'prompt', defaultMaxTokens: 16 },
}

function maxTokensFor(ids: Uint32Array, { dialect, fields, prompts }: Generation, { model }: IngressJob): number {
  const { promptField, defaultMaxTokens } = DIALECTS[dialect]
  if (ids.length === 0) throw invalidRequest(`${promptField} is empty: a model needs at least one token`, promptField)
  const field = fields.max_completion_tokens === undefined ? 'max_tokens' : 'max_completion_tokens'
  const asked = fields[field]
  const room = model.maxModelLen - ids.length
  const needed = asked ?? Math.max(1, fields.min_tokens)
  if (needed > room) {
    const output = asked === undefined ? `at least ${needed} for the reply` : `${asked} in ${field}`
    throw new TokenductError(
      'context_length_exceeded',
      `This model's maximum context length is ${model.maxModelLen} tokens, and the request needs ${ids.length + needed}: ${ids.length} in ${promptField} and ${output}`,
      { param: room > 0 && asked !== undefined ? field : promptField },
    )
  }
  if (fields.min_tokens > needed) {
    throw invalidRequest(`min_tokens must be at most ${field} (${needed}), not ${fields.min_tokens}`, 'min_tokens')
  }
  const mostHeld = fields.stream ? room : Math.floor(LIMITS.wholeReplyTokens / (prompts.length * fields.n))
  if (needed > mostHeld) {
    const message = `A reply that is not streamed may have ${LIMITS.wholeReplyTokens} tokens, which leaves ${mostHeld} for each choice, not ${needed}`
    throw invalidRequest(message, field)
  }
  return asked ?? Math.min(room, mostHeld, Math.max(defaultMaxTokens, needed))
}

function samplingOf({ temperature, top_k, top_p, seed }: GenerationFields, { key }: IngressJob): Sampling {
  return {
    temperature,
    // The smallest nucleus is the likeliest token alone.
    topK: top_p === 0 ? 1 : Math.min(Math.max(top_k, 0), 2 ** 31 - 1),
    topP: top_p === 0 ? 1 : top_p,
    seed: seed === undefined ? mix64(key) : BigInt.asUintN(64, BigInt(seed)),
  }
}

function cacheSaltOf({ cache_salt }: GenerationFields, job: IngressJob): string {
  const bytes = Buffer.byteLength(cache_salt)
  if (bytes > LIMITS.cacheSaltBytes) {
    throw invalidRequest(`cache_salt may have at most ${LIMITS.cacheSaltBytes} bytes, and has ${bytes}`, 'cache_salt')
  }
  // As a list, so that no choice of a client's salt gives another job's.
  return JSON.stringify([job.cacheSalt, cache_salt])
}

/** Checks a request against the model, and says what the scheduler and the shard are to do for it. */
export function planGeneration(generation: Generation, job: IngressJob, codec: Codec): [Submission, ReplySpec] {
  const { dialect, fields, prompts } = generation
  const { key, seat, model } = job
  const choices = prompts.length * fields.n
  if (choices > LIMITS.choices) {
    throw invalidRequest(`n times the number of prompts may be at most ${LIMITS.choices}, and is ${choices}`, 'n')
  }
  const stopTokenIds = fields.stop_token_ids ?? []
  if (stopTokenIds.length > LIMITS.stopTokenIds) {
    const problem = `may hold at most ${LIMITS.stopTokenIds} ids, and holds ${stopTokenIds.length}`
    throw invalidRequest(`stop_token_ids ${problem}`, 'stop_token_ids')
  }
  checkIds(stopTokenIds, codec.vocabSize, 'stop_token_ids')
  // Ids are within the tokenizer's vocabulary by now, but a model's may be smaller.
  if (model.vocabSize < codec.vocabSize)
    for (const ids of prompts) checkIds(ids, model.vocabSize, DIALECTS[dialect].promptField)
  const stops = readStops(fields.stop, codec)
  const stopReasons: ReplySpec['stopReasons'] = [...stops.specialIds]
  for (const id of stopTokenIds) stopReasons.push([id, id])

  const submission: Submission = {
    type: 'submit',
    key,
    seat,
    cacheSalt: cacheSaltOf(fields, job),
    prompts: prompts.map((ids) => ({ ids, maxTokens: maxTokensFor(ids, generation, job) })),
    choicesPerPrompt: fields.n,
    sampling: samplingOf(fields, job),
    stopIds: [...new Set([...(fields.ignore_eos ? [] : model.eosIds), ...stopReasons.map(([id]) => id)])],
    minTokens: fields.min_tokens,
    ignoreEos: fields.ignore_eos,
  }
  const reply: ReplySpec = {
    type: 'open',
    key,
    seat,
    dialect,
    wire: job.wire,
    model: model.name,
    fingerprint: model.fingerprint,
    created: Math.floor(Date.now() / 1000),
    stream: fields.stream,
    includeUsage: fields.stream_options?.include_usage ?? false,
    returnTokenIds: fields.return_token_ids,
    prompts: prompts.map((ids) => ({
      ids: fields.return_token_ids ? ids : ids.slice(-PROMPT_CONTEXT_IDS),
      length: ids.length,
    })),
    choicesPerPrompt: fields.n,
    rules: {
      stops: stops.strings,
      includeStop: fields.include_stop_str_in_output,
      minTokens: fields.min_tokens,
      skipSpecialTokens: fields.skip_special_tokens,
    },
    stopReasons,
  }
  return [submission, reply]
}
