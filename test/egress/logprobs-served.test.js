import OpenAI from 'openai'
import { describe, expect, onTestFinished, test } from 'vitest'
import { Client } from '../../dist/client/client.js'
import { serveForSuite } from '../support/echo-server.js'
import { familyFolder, ifReachable } from '../support/models.js'

const qwen = await ifReachable(familyFolder('qwen3'))

describe.skipIf(!qwen)('through the server', () => {
  const started = serveForSuite(qwen)
  const sdk = async () => new OpenAI({ baseURL: `${(await started()).url}/v1`, apiKey: 'none', maxRetries: 0 })

  test.each([0, 1])('echoed logprobs cover each prompt, with max_tokens %i', async (max_tokens) => {
    const prompt = [
      [11, 12, 13],
      [21, 22],
    ]
    const body = { model: 'm', prompt, echo: true, logprobs: 1, n: 2, max_tokens }
    const { choices, usage } = await (await sdk()).completions.create(body)
    expect(usage).toMatchObject({ prompt_tokens: 5, completion_tokens: 4 * max_tokens })
    expect(choices.map(({ text }) => text)).toEqual(
      max_tokens ? [',-.,', ',-.,', '676', '676'] : [',-.', ',-.', '67', '67'],
    )
    for (const { text, logprobs, finish_reason } of choices) {
      expect(finish_reason).toBe('length')
      expect(logprobs.tokens).toEqual([...text])
      expect(logprobs.text_offset).toEqual([...text].map((_, at) => at))
      expect(logprobs.token_logprobs).toEqual([null, ...Array(text.length - 1).fill(expect.any(Number))])
      expect(logprobs.top_logprobs[0]).toBeNull()
    }
  })

  test('max_tokens 0 alone gives an empty choice', async () => {
    const events = await (await started()).events('/v1/completions', { prompt: 'a b', max_tokens: 0 })
    expect(events).toMatchObject([{ choices: [{ text: '', finish_reason: 'length' }] }])
  })

  test("the SDK joins a chat's logprobs to those of the whole reply", async () => {
    const { completions } = (await sdk()).chat
    const body = { model: 'm', messages: [{ role: 'user', content: 'ñ 🦉 𓀀' }], logprobs: true, top_logprobs: 2 }
    const { choices, usage } = await completions.create(body)
    expect(choices[0].logprobs.content).toHaveLength(usage.completion_tokens)
    expect(Buffer.from(choices[0].logprobs.content.flatMap(({ bytes }) => bytes)).toString()).toContain('ñ 🦉 𓀀')
    expect((await completions.stream(body).finalChatCompletion()).choices[0].logprobs).toEqual(choices[0].logprobs)
  })

  test('/logprobs scores completions, over HTTP and the WebSocket alike', async () => {
    const server = await started()
    const items = [
      { prompt: [11, 12], completion: [13, 14] },
      { prompt: 'a', completion: [15] },
    ]
    const reply = await server.ok('/logprobs', { items })
    expect(reply).toMatchObject({ object: 'list', model: 'm', usage: { prompt_tokens: 6, completion_tokens: 0 } })
    expect(reply.data).toEqual([
      { token_ids: [13, 14], logprobs: [0, 0], sum: 0 },
      { token_ids: [15], logprobs: [0], sum: 0 },
    ])
    const client = await Client.connect(server.url)
    onTestFinished(() => client.close())
    expect((await client.request('/logprobs', { items })).data).toEqual(reply.data)
  })
})
