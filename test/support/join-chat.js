// Puts a chat's streamed and whole replies in one form, so that they can be compared.

const callOf = ({ id, type, ...call }) => ({
  id,
  type,
  name: call[type].name,
  text: call[type].arguments ?? call[type].input,
})

export const shownBy = ({ message, token_ids, logprobs, finish_reason, stop_reason }) => ({
  reasoning: message.reasoning_content ?? '',
  content: message.content ?? '',
  calls: message.tool_calls?.map(callOf) ?? [],
  ids: token_ids ?? [],
  logprobs: logprobs?.content ?? [],
  ending: [finish_reason, stop_reason],
})

export function joinChat(events, index = 0) {
  const all = { reasoning: '', content: '', calls: [], ids: [], logprobs: [], ending: undefined }
  for (const choice of events.flatMap(({ choices }) => choices).filter((choice) => choice.index === index)) {
    all.reasoning += choice.delta.reasoning_content ?? ''
    all.content += choice.delta.content ?? ''
    for (const call of choice.delta.tool_calls ?? []) {
      if (call.id) all.calls[call.index] = callOf(call)
      else all.calls[call.index].text += call.function?.arguments ?? call.custom.input
    }
    all.ids.push(...(choice.token_ids ?? []))
    all.logprobs.push(...(choice.logprobs?.content ?? []))
    if (choice.finish_reason) all.ending = [choice.finish_reason, choice.stop_reason]
  }
  return all
}
