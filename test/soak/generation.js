// Random requests to generate, and what the echo engine must answer to them.
import assert from 'node:assert/strict'
import { Tokenizer } from '../../dist/index.js'
import { familyFolder } from '../support/models.js'

export const model = await familyFolder('qwen3')
export const tokenizer = await Tokenizer.load(model)
const [END_OF_TURN] = tokenizer.encode('<|im_end|>')

/** A request that runs until something stops it. */
export const ENDLESS = { prompt: ' one two three', max_tokens: 900_000, ignore_eos: true, stream: true }

export function randomGeneration(dice, words = dice.between(1, 200)) {
  const text = dice.text(words)
  const body = {
    max_tokens: dice.between(1, 120),
    n: dice.pick([1, 1, 1, 2, 5]),
    ignore_eos: dice.chance(0.5),
    stream: dice.chance(0.7),
    stop: dice.chance(0.3) ? [`${dice.word()} ${dice.word()}`] : null,
  }
  if (dice.chance(0.5)) return { path: '/v1/completions', body: { ...body, prompt: text } }
  return { path: '/v1/chat/completions', body: { ...body, messages: [{ role: 'user', content: text }] } }
}

function expectedText(body) {
  const prompt = body.messages ? tokenizer.encodeChat(body.messages) : tokenizer.encode(body.prompt)
  const ids = []
  while (ids.length < body.max_tokens) {
    const id = prompt[ids.length % prompt.length]
    if (!body.ignore_eos && (id === END_OF_TURN || ids.length === prompt.length)) break
    ids.push(id)
  }
  const text = tokenizer.decode(ids, { skipSpecialTokens: true })
  return body.stop ? text.split(body.stop[0])[0] : text
}

/** `replies` is the events of a stream, or a list of the one whole reply. */
export function checkGeneration(body, replies) {
  const choices = Array.from({ length: body.n }, () => ({ text: '', endings: 0 }))
  for (const reply of replies) {
    assert.equal(reply.error, undefined)
    for (const { index, text, delta, message, finish_reason } of reply.choices) {
      choices[index].text += text ?? (delta ?? message).content ?? ''
      if (finish_reason) choices[index].endings++
    }
  }
  assert.deepEqual(choices, Array(body.n).fill({ text: expectedText(body), endings: 1 }))
}
