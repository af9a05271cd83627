import type { EmitToken, Engine, EngineInfo, SequenceSpec } from './engine.js'

export interface EchoOptions {
  /** Without one, the prompt repeats until `max_tokens`. */
  eosId: number | undefined
  tokensPerStep: number
  stepMs: number
}

/** What every token needs is copied out of the spec, to spare a paced step a cache miss. */
interface Echo extends Pick<SequenceSpec, 'prompt' | 'maxTokens'> {
  spec: SequenceSpec
  position: number
  generated: number
}

/** Generates the prompt's own ids, to test and measure the pipeline without a model. */
export class EchoEngine implements Engine<Echo> {
  readonly info: EngineInfo

  constructor(private readonly options: EchoOptions) {
    this.info = {
      device: 'cpu',
      quantization: 'none',
      maxNumSeqs: 4096,
      stepIntervalMs: options.stepMs,
      lacks: ['logprobs', 'promptLogprobs', 'grammar'],
    }
  }

  start(spec: SequenceSpec): Echo {
    return { spec, prompt: spec.prompt, maxTokens: Math.max(spec.maxTokens, 1), position: 0, generated: 0 }
  }

  step(batch: readonly Echo[], emit: EmitToken): void {
    for (let row = 0; row < batch.length; row++) {
      const echo = batch[row]!
      const until = Math.min(echo.generated + this.options.tokensPerStep, echo.maxTokens)
      for (; echo.generated < until; echo.generated++) emit(row, this.#nextId(echo))
    }
  }

  release(): void {
    // A sequence holds nothing but its own state.
  }

  close(): void {
    // Nor does the engine.
  }

  #nextId(echo: Echo): number {
    const { prompt } = echo
    if (echo.position === prompt.length) {
      const { eosId } = this.options
      const { ignoreEos, minTokens } = echo.spec
      if (eosId !== undefined && !ignoreEos && echo.generated >= minTokens) return eosId
      echo.position = 0
    }
    return prompt[echo.position++]!
  }
}
