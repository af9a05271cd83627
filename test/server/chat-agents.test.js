import { createOpenAI } from '@ai-sdk/openai'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { generateText, jsonSchema, stepCountIs, streamText, tool } from 'ai'
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { serveForSuite, serveForTest } from '../support/echo-server.js'
import { familyFolder, ifReachable, orSkip } from '../support/models.js'
import { scriptedTemplate, WEATHER_AGENT } from '../support/scripted.js'
import { realTemplates } from '../support/templates.js'

const qwen = await ifReachable(familyFolder('qwen3'))
const SCHEMA = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] }
const messages = [{ role: 'user', content: 'Weather?' }]
const say = (role, content) => ({ role, content })

async function promptOf(server, body) {
  const { tokens } = await server.ok('/tokenize', body)
  return (await server.ok('/detokenize', { tokens })).prompt
}

describe.skipIf(!qwen)('an agent on /v1/chat/completions', () => {
  const started = serveForSuite(qwen, { chatTemplate: qwen && scriptedTemplate(qwen, WEATHER_AGENT) })
  const connection = async () => ({ baseURL: `${(await started()).url}/v1`, apiKey: 'unused' })

  test.each([false, true])("runs a tool loop through OpenAI's SDK, with stream: %s", async (stream) => {
    const weather = {
      name: 'weather',
      parameters: SCHEMA,
      parse: JSON.parse,
      function: ({ city }) => `fine in ${city}`,
    }
    const runner = new OpenAI(await connection()).chat.completions.runTools({
      model: 'm',
      messages,
      stream,
      tools: [{ type: 'function', function: weather }],
    })
    expect(await runner.finalContent()).toBe('It is fine in 東京.')
    const [, calling, ...rest] = runner.messages
    expect(calling.content).toBe('Let me look.')
    expect(rest.slice(0, 2)).toMatchObject([
      { tool_call_id: calling.tool_calls[0].id, content: 'fine in Zürich' },
      { tool_call_id: calling.tool_calls[1].id, content: 'fine in 東京' },
    ])
  })

  describe.each([
    ['openai', (options) => createOpenAI(options).chat('m')],
    ['openai-compatible', (options) => createOpenAICompatible({ name: 'tokenduct', ...options })('m')],
  ])("through Vercel's %s provider", (_, modelOf) => {
    test.each([generateText, streamText])('runs a tool loop, %#', async (run) => {
      const asked = []
      const result = await run({
        model: modelOf(await connection()),
        system: 'Be brief.',
        prompt: 'Weather?',
        tools: {
          weather: tool({ inputSchema: jsonSchema(SCHEMA), execute: ({ city }) => `${asked.push(city)} degrees` }),
        },
        stopWhen: stepCountIs(3),
      })
      expect([await result.text, asked]).toEqual(['It is 2 degrees.', ['Zürich', '東京']])
    })
  })

  test('may send hosted tools and hints, which are named', async () => {
    const { status, headers } = await (await started()).post('/v1/chat/completions', {
      messages: [say('user', [{ type: 'text', text: 'Hi', cache_control: { type: 'ephemeral' } }])],
      tools: [{ type: 'web_search' }, { type: 'function', function: { name: 'weather' } }],
      web_search_options: {},
      verbosity: 'low',
      prompt_cache_key: 'k',
    })
    expect([status, headers.get('x-ignored-fields')]).toEqual([200, 'web_search_options, verbosity, tools.web_search'])
  })

  test('has its custom tools and their calls shown to the model as functions', async () => {
    const format = { type: 'grammar', grammar: { syntax: 'regex', definition: '[a-z]+' } }
    const call = { id: 'c', type: 'custom', custom: { name: 'patch', input: 'a "b"' } }
    const prompt = await promptOf(await started(), {
      messages: [...messages, { role: 'assistant', tool_calls: [call] }, say('tool', 'done')],
      tools: [{ type: 'custom', custom: { name: 'patch', format } }],
    })
    expect(prompt).toContain('regex grammar:\\n[a-z]+')
    expect(prompt).toContain('{"name": "patch", "arguments": {"input":"a \\"b\\""}}')
  })

  test('turns reasoning off with reasoning_effort', async () => {
    expect(await promptOf(await started(), { messages, reasoning_effort: 'none' })).toMatch(/<\/think>\n\n$/)
  })
})

test.for(['qwen3', 'llama3_1', 'gptoss', 'deepseek_v3', 'gemma3'])(
  "no developer message is lost in %s's template",
  async (family, context) => {
    const templates = await orSkip(context, realTemplates())
    const chatTemplate = templates[family] ?? templates[`trl/${family}`]
    const server = await serveForTest(await orSkip(context, familyFolder(family)), { chatTemplate })
    const roles = ['system', 'developer', 'user', 'assistant', 'developer', 'user']
    const prompt = await promptOf(server, { messages: roles.map((role, index) => say(role, `[text ${index}]`)) })
    for (const index of roles.keys()) expect(prompt).toContain(`[text ${index}]`)
  },
)

test.skipIf(!qwen)("Mistral's template takes the ids of any earlier calls", async (context) => {
  const templates = await orSkip(context, realTemplates())
  const server = await serveForTest(qwen, {
    chatTemplate: templates['llama-cpp-python/mistralai-Mistral-Nemo-Instruct-2407'],
  })
  const call = { id: 'call_from_another_server', type: 'function', function: { name: 'weather', arguments: '{}' } }
  const result = { role: 'tool', tool_call_id: call.id, content: 'fine' }
  const prompt = await promptOf(server, { messages: [...messages, { role: 'assistant', tool_calls: [call] }, result] })
  const [called, answered] = Array.from(prompt.matchAll(/id": "(\w{9})"/g), ([, id]) => id)
  expect([called?.length, answered]).toEqual([9, called])
})

test('gpt-oss ends its turn at a call', async (context) => {
  const folder = await orSkip(context, familyFolder('gptoss'))
  const { choices } = await (await serveForTest(folder)).ok('/v1/completions', { prompt: 'a<|call|>b' })
  expect(choices).toMatchObject([{ text: 'a', finish_reason: 'stop' }])
})
