/** What a request may ask for that not every engine can do. */
export type Feature = 'logprobs' | 'promptLogprobs' | 'grammar' | 'grammarPreamble'
