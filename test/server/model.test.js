// The main job: a real model, through the official SDK.
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { serveForSuite } from '../support/echo-server.js'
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

  test('a short request joins a running batch and ends first', async () => {
    const server = await started()
    const long = await (await chat()).create(ask('Count.', { max_tokens: 8000, ignore_eos: true, stream: true }))
    expect((await (await chat()).create(ask('Hello!'))).usage.completion_tokens).toBeGreaterThan(0)
    await server.untilActive(1)
    long.controller.abort()
    await server.untilActive(0)
  })
})
