/** How one choice draws its tokens. */
export interface Sampling {
  /** 0 is greedy. */
  temperature: number
  /** 0 keeps every token. */
  topK: number
  /** 1 keeps every token. */
  topP: number
  /** 64 bits that start this choice's own random stream. */
  seed: bigint
}
