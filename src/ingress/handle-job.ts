import type * as v from 'valibot'
import { faultOf, invalidRequest } from '../core/errors.js'
import { pack } from '../core/mailbox.js'
import type { Submission } from '../core/messages.js'
import type { TokenCost } from '../core/request-summary.js'
import { show } from '../core/show.js'
import { countTokensRequest, messagesRequest } from '../dialects/anthropic/requests.js'
import { isSinglePrompt, type Prompt } from '../dialects/fields.js'
import {
  chatRequest,
  completionsRequest,
  detokenizeRequest,
  logprobsRequest,
  tokenizeRequest,
} from '../dialects/openai/requests.js'
import { type FieldsOf, type RequestSchema, readRequest } from '../dialects/request-schema.js'
import { type ResponsesFields, responsesRequest } from '../dialects/responses/request.js'
import { createWire } from '../dialects/wire.js'
import { countTokens, planMessages } from './anthropic/messages.js'
import type { Ignore } from './chat-request.js'
import { readConversation } from './conversation.js'
import type { Encoders } from './encoders.js'
import type { Generation } from './generation.js'
import type { IngressJob, IngressResult, ModelHandle, Route } from './job.js'
import { readOpenAiChat, reasoningOf } from './openai/chat.js'
import { grammarOf } from './openai/response-format.js'
import { readScoring } from './openai/scoring.js'
import { type Body, parseBody } from './parse-body.js'
import { encodeChat, planChat } from './plan/chat.js'
import { planGeneration } from './plan/generation.js'
import { promptLogprobCount } from './plan/lengths.js'
import { ANY_LENGTH, checkIds, encodePrompts } from './prompts.js'
import { countInputTokens, planResponse, withResponsesFields } from './responses/plan.js'
import { neededResponses } from './responses/stored.js'
import { tokenBytes } from './token-bytes.js'
import { readChatTools } from './tools.js'

type Outcome = Generation | { answer: object; tokens: number } | { needs: string[] }
type Handler = (job: IngressJob, encoders: Encoders) => IngressResult

interface Context {
  job: IngressJob
  model: ModelHandle
  encoders: Encoders
  body: Body
  ignore: Ignore
}

/** Enough to be useful in a header, whatever the body holds. */
const MOST_IGNORED_FIELDS = 32
/** Roughly what the scheduler and a shard keep for one. */
const BYTES_PER_CHOICE = 1024
const BYTES_PER_LOGPROB = 100

function costOf({ prompts, choicesPerPrompt, stopIds }: Submission, { fields, grammar }: Generation): TokenCost {
  const isMostStated = (fields.max_completion_tokens ?? fields.max_tokens) !== undefined
  const runsToTheEnd = isMostStated && stopIds.length === 0 && grammar === undefined && fields.ignore_eos
  const cost = { prompt: 0, leastOutput: 0, mostOutput: 0, isMostStated }
  for (const { ids, maxTokens } of prompts) {
    cost.prompt += ids.length
    cost.leastOutput += choicesPerPrompt * (runsToTheEnd ? maxTokens : Math.min(fields.min_tokens, maxTokens))
    cost.mostOutput += choicesPerPrompt * maxTokens
  }
  return cost
}

const counted = (answer: { input_tokens: number }): Outcome => ({ answer, tokens: answer.input_tokens })

function route<Shape extends v.ObjectEntries>(
  schema: RequestSchema<Shape>,
  handle: (fields: FieldsOf<Shape>, context: Context) => Outcome,
): Handler {
  return (job, encoders) => {
    const body = parseBody(job.body, job.wire)
    const request = readRequest(schema, body.value)
    const { model } = body.value
    if (typeof model === 'string' && model !== '' && model !== job.model.name && !job.isModelChosen) {
      return { type: 'needs-model', name: model, body: job.body }
    }
    const ignored = new Set(request.ignoredFields)
    const ignore: Ignore = (path) => void ignored.add(path)
    const outcome = handle(request.fields, { encoders, model: job.model, job, body, ignore })
    if ('needs' in outcome) return { type: 'needs-responses', ids: outcome.needs, body: job.body }
    const ignoredFields = [...ignored].slice(0, MOST_IGNORED_FIELDS).map((name) => name.slice(0, 64))
    if ('answer' in outcome) {
      return {
        type: 'answer',
        head: { stream: false, ignoredFields },
        bytes: createWire(job.wire).done(outcome.answer),
        cost: { prompt: outcome.tokens, leastOutput: 0, mostOutput: 0, isMostStated: true },
      }
    }
    if (job.model.tokenizesOnly) {
      const reason = "this server's remote engine runs only the served model"
      throw invalidRequest(`The model ${show(job.model.name)} can only tokenize, as ${reason}`, 'model')
    }
    const [submission, reply, grammar] = planGeneration(outcome, job, encoders.codec)
    const head = { stream: reply.stream, ignoredFields }
    const packed = { submission: pack(submission), reply: pack(reply) }
    const choices = submission.prompts.length * submission.choicesPerPrompt
    const { record } = outcome
    const heldBytes =
      packed.submission.length +
      packed.reply.length +
      (grammar === undefined ? 0 : JSON.stringify(grammar.spec).length) +
      (record === undefined ? 0 : record.input.length + record.initial.length) +
      choices * BYTES_PER_CHOICE +
      promptLogprobCount(outcome) * BYTES_PER_LOGPROB
    const receipt =
      record?.background && !head.stream
        ? createWire(job.wire).done(JSON.parse(new TextDecoder().decode(record.initial)))
        : undefined
    return {
      type: 'generate',
      head,
      ...packed,
      grammar,
      heldBytes,
      cost: costOf(submission, outcome),
      record,
      receipt,
    }
  }
}

function responsesRoute(handle: (fields: ResponsesFields, context: Context) => Outcome): Handler {
  const handler = route(responsesRequest, (fields, context) => {
    const needs = context.job.stored === undefined ? neededResponses(fields) : []
    return needs.length > 0 ? { needs } : handle(fields, context)
  })
  return (job, encoders) => {
    try {
      return handler(job, encoders)
    } catch (error) {
      return { type: 'fault', fault: withResponsesFields(faultOf(error)) }
    }
  }
}

const HANDLERS: Record<Route, Handler> = {
  responses: responsesRoute(planResponse),
  responseTokens: responsesRoute((fields, context) => counted(countInputTokens(fields, context))),

  completions: route(completionsRequest, (fields, { encoders, model, body }) => {
    const { prompt, echo, logprobs } = fields
    const given = isSinglePrompt(prompt) ? [prompt] : prompt
    const textOf = (each: Prompt): string =>
      typeof each === 'string' ? each.toWellFormed() : encoders.codec.decode(each, false)
    const prompts = encodePrompts(encoders, prompt, fields.add_special_tokens, model.maxModelLen).map((ids, index) => ({
      ids,
      echo: echo ? textOf(given[index]!) : undefined,
    }))
    const top = logprobs === true ? 0 : logprobs === false ? undefined : logprobs
    return { dialect: 'completions', fields, prompts, logprobs: top, grammar: grammarOf(fields, body) }
  }),

  logprobs: route(logprobsRequest, (fields, { encoders, model, body }) => readScoring(fields, encoders, model, body)),

  chat: route(chatRequest, (fields, { encoders, model, body, ignore }) =>
    planChat(readOpenAiChat(fields, body, ignore), encoders, model, ignore),
  ),

  messages: route(messagesRequest, planMessages),
  countTokens: route(countTokensRequest, (fields, context) => counted(countTokens(fields, context).answer)),

  tokenize: route(tokenizeRequest, (fields, { encoders, model, body, ignore }) => {
    const { prompt, messages, add_special_tokens } = fields
    const answer = (tokens: number[] | number[][], count: number | number[]): Outcome => ({
      answer: {
        tokens,
        count,
        max_model_len: model.maxModelLen,
        ...(fields.return_token_bytes && { token_bytes: tokenBytes(tokens, encoders.codec) }),
      },
      tokens: typeof count === 'number' ? count : count.reduce((sum, each) => sum + each, 0),
    })
    if (prompt === undefined && messages !== undefined) {
      if (add_special_tokens) {
        throw invalidRequest('add_special_tokens is for a prompt: a chat template adds its own', 'add_special_tokens')
      }
      const conversation = readConversation({ ...fields, messages }, body)
      const tools = readChatTools(conversation.options.tools, ignore)
      const ids = encodeChat({ conversation, tools, reasoning: reasoningOf(fields) }, encoders, ANY_LENGTH, ignore)
      return answer(Array.from(ids), ids.length)
    }
    if (prompt === undefined || messages !== undefined) throw invalidRequest('Give either prompt or messages', 'prompt')
    const lists = encodePrompts(encoders, prompt, add_special_tokens ?? true, ANY_LENGTH).map((ids) => Array.from(ids))
    const counts = lists.map((ids) => ids.length)
    return isSinglePrompt(prompt) ? answer(lists[0]!, counts[0]!) : answer(lists, counts)
  }),

  detokenize: route(detokenizeRequest, ({ tokens, skip_special_tokens }, { encoders: { codec } }) => {
    checkIds(tokens, codec.vocabSize, 'tokens')
    return { answer: { prompt: codec.decode(tokens, skip_special_tokens) }, tokens: tokens.length }
  }),
}

/** Turns a body into a validated request with token ids, or into the answer when the tokenizer alone gives it. */
export function handleJob(job: IngressJob, encoders: Encoders): IngressResult {
  try {
    return HANDLERS[job.route](job, encoders)
  } catch (error) {
    return { type: 'fault', fault: faultOf(error) }
  }
}
