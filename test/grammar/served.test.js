// Masks on their whole way: a real model behind the real server, through the official SDK.
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { serveForSuite } from '../support/echo-server.js'
import { hubModel, ifReachable, SMOLLM2 } from '../support/models.js'

const reachable = await ifReachable(hubModel(SMOLLM2, { weights: true }))

describe.skipIf(!reachable)('SmolLM2 under a grammar', { timeout: 120_000 }, () => {
  const started = serveForSuite(SMOLLM2, { engine: 'onnx', maxModelLen: undefined })
  const chat = async () => new OpenAI({ baseURL: `${(await started()).url}/v1`, apiKey: 'none' }).chat.completions
  const ask = (fields) => ({ model: 'm', messages: [{ role: 'user', content: 'Name a city.' }], seed: 1, ...fields })
  const format = (schema) => ({ type: 'json_schema', json_schema: { name: 'answer', schema } })
  const record = (properties) =>
    format({ type: 'object', properties, required: Object.keys(properties), additionalProperties: false })
  const CITY = record({ city: { enum: ['Zürich', '東京'] }, big: { type: 'boolean' } })

  test('hot streamed choices all fit, and a plain stream beside them is what it is alone', async () => {
    const stream = async (fields) => (await (await chat()).stream(ask(fields)).finalChatCompletion()).choices
    const plain = { temperature: 0, max_tokens: 4 }
    const [held, beside] = await Promise.all([
      stream({ response_format: CITY, n: 3, temperature: 1.5, max_tokens: 80 }),
      stream(plain),
    ])
    expect(held.map((choice) => choice.finish_reason)).toEqual(['stop', 'stop', 'stop'])
    for (const { message } of held) {
      expect(JSON.parse(message.content)).toEqual({
        city: expect.stringMatching(/^(Zürich|東京)$/),
        big: expect.any(Boolean),
      })
    }
    expect(beside[0].message.content).toBe((await stream(plain))[0].message.content)
  })

  test('the text ends where the grammar does, whatever the rules for stopping', async () => {
    const { tokens } = await (await started()).ok('/tokenize', { prompt: '{" {\n"":', add_special_tokens: false })
    for (const rules of [{ ignore_eos: true }, { min_tokens: 70 }, { stop_token_ids: tokens }]) {
      const body = ask({ response_format: record({ ok: { const: true } }), max_tokens: 80, ...rules })
      const [{ message, finish_reason }] = (await (await chat()).create(body)).choices
      expect([JSON.parse(message.content), finish_reason]).toEqual([{ ok: true }, 'stop'])
    }
  })

  test('a client that leaves in mid-text frees its request, and the grammar serves the next', async () => {
    const body = ask({ response_format: CITY, max_tokens: 80 })
    for await (const chunk of await (await chat()).create({ ...body, stream: true })) {
      if (chunk.choices[0].delta.content) break
    }
    await (await started()).untilActive(0)
    expect((await (await chat()).create(body)).choices[0].finish_reason).toBe('stop')
  })
})
