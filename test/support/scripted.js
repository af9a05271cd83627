// Scripts the echo engine. It repeats a prompt up to its first end-of-sequence id, so a template that writes a reply and
// that id ahead of the model's real template makes it say that reply, while the real prompt is still rendered.
import fs from 'node:fs'
import path from 'node:path'

/** `reply` is Jinja, which sees `messages` and `tools`. It gives the `chatTemplate` for a family's folder. */
export function scriptedTemplate(folder, reply) {
  const { chat_template: real } = JSON.parse(fs.readFileSync(path.join(folder, 'tokenizer_config.json'), 'utf8'))
  return `${reply}{{ eos_token }}${real}`
}

/** For Qwen 3: reasons and asks for the weather in two cities, and then repeats what the last tool said. */
export const WEATHER_AGENT = [
  "{% if messages[-1].role == 'tool' %}<think>\nI have it.\n</think>\n\nIt is {{ messages[-1].content }}.",
  '{% else %}<think>\nI need the weather.\n</think>\n\nLet me look.\n',
  '<tool_call>\n{"name": "weather", "arguments": {"city": "Zürich"} }\n</tool_call>\n',
  '<tool_call>\n{"name": "weather", "arguments": {"city": "東京"} }\n</tool_call>{% endif %}',
].join('')
