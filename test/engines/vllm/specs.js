export const GREEDY = {
  temperature: 0,
  topK: 0,
  topP: 1,
  minP: 0,
  presencePenalty: 0,
  frequencyPenalty: 0,
  repetitionPenalty: 1,
  logitBias: undefined,
  seed: 0n,
}

/** A sequence's spec, from the JSON that a recording keeps of it. */
export const specOf = ({ prompt, sampling, ...rest }) => ({
  maxTokens: 4,
  stopIds: [2],
  minTokens: 0,
  ignoreEos: false,
  cacheSalt: '["",""]',
  scoreFrom: 1,
  ...rest,
  prompt: Uint32Array.from(prompt),
  sampling: { ...GREEDY, ...sampling },
})
