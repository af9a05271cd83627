import { element } from './dom.js'
import type { Piece } from './generate.js'
import { Timings } from './timings.js'

/** One reply in the transcript. */
export class ReplyView {
  readonly #thoughts = element('p', 'text')
  readonly #reasoning = element('details', 'reasoning', element('summary', '', 'Reasoning'), this.#thoughts)
  readonly #text = element('p', 'text answer')
  readonly #figures = element('p', 'timings')
  readonly #timings = new Timings()
  readonly root = element('article', 'reply', this.#reasoning, this.#text, this.#figures)
  content = ''
  #reasoningText = ''
  #ending: string[] = []
  #frame: number | undefined

  /** `draw` runs a change to the transcript. */
  constructor(private readonly draw: (change: () => void) => void) {
    Object.assign(this.#reasoning, { hidden: true, open: true })
    // Screen readers then wait for the whole reply.
    this.root.ariaBusy = 'true'
  }

  take({ content, reasoning, tokens, usage, finishReason }: Piece): void {
    this.content += content
    this.#reasoningText += reasoning
    this.#timings.take(tokens, usage)
    if (finishReason === 'length') this.#ending = ['reached the token limit']
    // Tokens can come far faster than frames.
    this.#frame ??= requestAnimationFrame(() => this.#paint())
  }

  stop(): void {
    this.#ending = ['stopped']
  }

  fail(message: string): void {
    this.draw(() => this.root.append(Object.assign(element('p', 'error', message), { role: 'alert' })))
    this.#figures.hidden = this.content === '' && this.#reasoningText === ''
  }

  end(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame)
    this.#paint()
    this.root.ariaBusy = 'false'
  }

  #paint(): void {
    this.#frame = undefined
    this.draw(() => {
      grow(this.#text, this.content)
      grow(this.#thoughts, this.#reasoningText)
      this.#reasoning.hidden = this.#reasoningText === ''
      this.#figures.textContent = [...this.#timings.parts, ...this.#ending].join(' · ')
    })
  }
}

/** Appends what is new, which keeps the reader's selection. */
function grow(paragraph: HTMLElement, text: string): void {
  const node = paragraph.firstChild
  if (node instanceof Text) node.appendData(text.slice(node.length))
  else if (text !== '') paragraph.append(text)
}
