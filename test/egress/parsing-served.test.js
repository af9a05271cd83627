import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { serveForSuite } from '../support/echo-server.js'
import { joinChat, shownBy } from '../support/join-chat.js'
import { familyFolder, ifReachable } from '../support/models.js'
import { scriptedTemplate } from '../support/scripted.js'

const qwen = await ifReachable(familyFolder('qwen3'))
const tools = [{ type: 'function', function: { name: 'f', parameters: { type: 'object' } } }]
const written = (json, name = 'f') => `<tool_call>\n{"name": "${name}", "arguments": ${json}}\n</tool_call>`

describe.skipIf(!qwen)('a parsed chat', () => {
  // The model says what the first message holds.
  const chatTemplate = qwen && `${scriptedTemplate(qwen, '{{ messages[0].content }}')}{{ opening }}`
  const started = serveForSuite(qwen, { chatTemplate, trustMessageControlTokens: true })
  const bodyOf = (content, fields) => ({ model: 'm', messages: [{ role: 'user', content }], ...fields })

  /** The whole reply, after a check that the stream says the same. */
  async function say(content, fields) {
    const server = await started()
    const body = bodyOf(content, fields)
    const { choices, usage } = await server.ok('/v1/chat/completions', body)
    const events = await server.events('/v1/chat/completions', { ...body, stream_options: { include_usage: true } })
    const withoutIds = (shown) => ({ ...shown, calls: shown.calls.map(({ id: _, ...call }) => call) })
    expect(withoutIds(joinChat(events))).toEqual(withoutIds(shownBy(choices[0])))
    expect(events.at(-1).usage.completion_tokens_details).toEqual(usage.completion_tokens_details)
    return { ...choices[0], usage, events }
  }

  test.each(['{}', '{"k":[1,{"z":null}]}', '{"s":"a</tool_call>b"}'])('gives the call with %s', async (json) => {
    const { message, finish_reason } = await say(written(json), { tools })
    expect(finish_reason).toBe('tool_calls')
    expect(message).toMatchObject({ content: null, tool_calls: [{ function: { name: 'f', arguments: json } }] })
  })

  test('opens each parallel call with its index, id, type and name', async () => {
    const text = `Sure.\n${written('{"a":1}')}\n${written('{"a":2}')}`
    const { events, message } = await say(text, { tools })
    const deltas = events.flatMap(({ choices }) => choices[0]?.delta.tool_calls ?? [])
    const firsts = [0, 1].map((index) => deltas.find((delta) => delta.index === index))
    for (const first of firsts) expect(first).toMatchObject({ type: 'function', function: { name: 'f' } })
    expect(new Set([...firsts, ...message.tool_calls].map(({ id }) => id)).size).toBe(4)

    const sdk = new OpenAI({ baseURL: `${(await started()).url}/v1`, apiKey: 'none', maxRetries: 0 })
    const { choices } = await sdk.chat.completions.stream(bodyOf(text, { tools })).finalChatCompletion()
    expect(choices[0].message.content).toBe('Sure.')
    expect(choices[0].message.tool_calls.map((call) => call.function.arguments)).toEqual(['{"a":1}', '{"a":2}'])
  })

  test('ends at the first call without parallel_tool_calls', async () => {
    const one = await say(written('{}'), { tools })
    const two = await say(`${written('{}')}\n${written('{}')}`, { tools, parallel_tool_calls: false })
    expect(two).toMatchObject({ finish_reason: 'tool_calls', message: { tool_calls: [{ type: 'function' }] } })
    expect(two.usage.completion_tokens).toBe(one.usage.completion_tokens - 1)
  })

  test('gives a custom call its free text', async () => {
    const custom = [{ type: 'custom', custom: { name: 'sh' } }]
    const { message } = await say(written('{"input": "ls\\n\\"a\\""}', 'sh'), { tools: custom })
    expect(message.tool_calls).toMatchObject([{ type: 'custom', custom: { name: 'sh', input: 'ls\n"a"' } }])
  })

  test('invents no brackets for arguments that max_tokens cuts', async () => {
    const json = `{"s": "${'one two '.repeat(20)}"}`
    const { message, finish_reason } = await say(written(json), { tools, max_tokens: 25 })
    const cut = message.tool_calls[0].function.arguments
    expect(finish_reason).toBe('length')
    expect(cut).toMatch(/^\{"s": "one two[ a-z]*$/)
  })

  test('applies stops to content only', async () => {
    const { message, stop_reason, usage } = await say('<think>hm\n\nok</think>\n\n7\n\n8', { stop: '\n\n' })
    expect(message).toMatchObject({ reasoning_content: 'hm\n\nok', content: '7' })
    expect(stop_reason).toBe('\n\n')
    expect(usage.completion_tokens_details).toEqual({ reasoning_tokens: 4 })
  })

  test('is all reasoning when the template opened it and the limit comes first', async () => {
    const fields = { chat_template_kwargs: { opening: '<think>\n' }, max_tokens: 3 }
    expect(await say('one two three four</think>five', fields)).toMatchObject({
      finish_reason: 'length',
      message: { reasoning_content: 'one two three', content: '' },
      usage: { completion_tokens_details: { reasoning_tokens: 3 } },
    })
  })

  test.each(['reasoning', 'reasoning_content'])('reads %s in the history', async (field) => {
    const server = await started()
    const messages = [
      { role: 'user', content: 'a' },
      { role: 'assistant', content: 'b', [field]: 'I pondered' },
    ]
    const { tokens } = await server.ok('/tokenize', { messages, add_generation_prompt: false })
    expect((await server.ok('/detokenize', { tokens })).prompt).toContain('<think>\nI pondered\n</think>')
  })

  test('has an id and a logprob for each counted token', async () => {
    const fields = { tools, logprobs: true, return_token_ids: true }
    const { token_ids, logprobs, usage } = await say(`<think>hm</think>🦉\n${written('{"a":1}')}`, fields)
    expect([token_ids.length, logprobs.content.length]).toEqual([usage.completion_tokens, usage.completion_tokens])
  })
})
