// The built-in engine behind its server, and greedy requests for it.
import assert from 'node:assert/strict'
import { cli, listening } from './servers.js'
import { readStream, timedLoad } from './stream-client.js'
import { completion, requestOf } from './workloads.js'

const QUIET = ['--port', 0, '--served-model-name', 'm', '--log-level', 'warn']

export const onnxServer = (model, quantization, ...flags) =>
  listening([cli, 'serve', model, '--device', 'cpu', '--quantization', quantization, ...QUIET, ...flags])

/**
 * Sends all the prompts at once, to this server or a peer, and checks the tokens that each reply counts.
 * Gives the seconds until the last reply has ended, and each one's `texts`, `usage` and `cachedTokens`.
 */
export async function completeGreedily(server, tokenizer, prompts, maxTokens) {
  const clients = prompts.map((prompt) => [requestOf({ ...completion(prompt, maxTokens), temperature: 0 })])
  const load = await timedLoad(server, clients)
  const replies = load.replies.map(readStream).map(({ texts, usage }, index) => {
    const expected = [tokenizer.encode(prompts[index]).length, maxTokens]
    assert.deepEqual([usage.prompt_tokens, usage.completion_tokens], expected)
    return { texts, usage, cachedTokens: usage.prompt_tokens_details?.cached_tokens ?? 0 }
  })
  return { seconds: load.seconds, replies }
}
