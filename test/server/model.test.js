// The main job: a real model, through the official SDK.
import OpenAI from 'openai'
import { Client } from 'tokenduct/client'
import { describe, expect, onTestFinished, test } from 'vitest'
import { serveForSuite, serveForTest } from '../support/echo-server.js'
import { hubModel, ifReachable, SMOLLM2 } from '../support/models.js'

const reachable = await ifReachable(hubModel(SMOLLM2, { weights: true }))

describe.skipIf(!reachable)('SmolLM2 on the onnx engine', () => {
  const started = serveForSuite(SMOLLM2, { engine: 'onnx', maxModelLen: undefined })
  const chat = async () => new OpenAI({ baseURL: `${(await started()).url}/v1`, apiKey: 'none' }).chat.completions
  const ask = (content, fields) => ({ model: 'm', messages: [{ role: 'user', content }], max_tokens: 12, ...fields })

  test('streams a sensible answer, the same as it gives whole', async () => {
    const body = ask('What is the capital of France?', { temperature: 0 })
    const streamed = await (await chat()).stream(body).finalChatCompletion()
    expect(streamed.choices[0].message.content).toMatch(/Paris/)
    expect(streamed.system_fingerprint).toBe('onnx-cpu-int8')
    expect((await (await chat()).create(body)).choices[0].message.content).toBe(streamed.choices[0].message.content)
  })

  test('a seed repeats a sample, and each choice has its own', async () => {
    const sample = async (seed) => {
      const { choices } = await (await chat()).create(ask('Tell me a story.', { n: 3, temperature: 1.5, seed }))
      return choices.map((choice) => choice.message.content)
    }
    const first = await sample(0)
    expect(await sample(0)).toEqual(first)
    expect(new Set([...first, ...(await sample(1))]).size).toBe(6)
  })

  const cachedOf = ({ usage }) => usage.prompt_tokens_details.cached_tokens
  const idsFrom = (first) => Array.from({ length: 40 }, (_, at) => first + at)

  test.each([false, true])('a repeated chat reports its cached tokens (token ids: %s)', async (return_token_ids) => {
    const body = ask('Name a colour.', { max_tokens: 2, n: 2, return_token_ids, cache_salt: `${return_token_ids}` })
    const first = await (await chat()).create(body)
    const second = await (await chat()).create(body)
    const third = await (await chat())
      .stream({ ...body, stream_options: { include_usage: true } })
      .finalChatCompletion()
    const wholeBlocks = 16 * Math.floor((first.usage.prompt_tokens - 1) / 16)
    expect(wholeBlocks).toBeGreaterThan(0)
    expect([first, second, third].map(cachedOf)).toEqual([0, wholeBlocks, wholeBlocks])
  })

  test('a list of prompts sums its cached tokens, over a WebSocket too, and a salt keeps them apart', async () => {
    const server = await started()
    const socket = await Client.connect(server.url)
    onTestFinished(() => socket.close())
    const body = { prompt: [idsFrom(100), idsFrom(200)], max_tokens: 1 }
    expect(cachedOf(await server.ok('/v1/completions', body))).toBe(0)
    expect(cachedOf(await socket.request('/v1/completions', body))).toBe(64)
    expect(cachedOf(await server.ok('/v1/completions', { ...body, cache_salt: 'other' }))).toBe(0)
    for (const cache_salt of [7, 'é'.repeat(513)]) {
      const refusal = { status: 400, json: { error: { param: 'cache_salt' } } }
      expect(await server.post('/v1/completions', { ...body, cache_salt })).toMatchObject(refusal)
    }
  })

  test('the cache can be sized, and prefix caching turned off', async () => {
    const options = { engine: 'onnx', maxModelLen: undefined, kvCacheBytes: 2 ** 22, maxNumBatchedTokens: 16 }
    const server = await serveForTest(SMOLLM2, { ...options, prefixCaching: false })
    expect((await server.get('/v1/models')).json.data[0].max_model_len).toBeLessThan(200)
    const body = { prompt: [idsFrom(100), idsFrom(100)], max_tokens: 1 }
    expect(cachedOf(await server.ok('/v1/completions', body))).toBe(0)
  })

  test('a short request joins a running batch and ends first', async () => {
    const server = await started()
    const long = await (await chat()).create(ask('Count.', { max_tokens: 8000, ignore_eos: true, stream: true }))
    expect((await (await chat()).create(ask('Hello!'))).usage.completion_tokens).toBeGreaterThan(0)
    await server.untilActive(1)
    long.controller.abort()
    await server.untilActive(0)
  })
})
