import { setupFailed } from '../../core/errors.js'

const BLOCK_SIZE = 16

export interface CachePlan {
  /** Enough for one sequence of `maxModelLen` at least, so the oldest sequence can always finish. */
  blocks: number
  /** Tokens in a block. */
  blockSize: number
  maxModelLen: number
}

export interface CacheNeeds {
  bytesPerToken: number
  maxPositions: number
  maxNumSeqs: number
  /** As the user set it. */
  maxModelLen: number | undefined
  budgetBytes: number
}

/** Sizes the KV cache. Where the budget cannot hold the model's own context, the default context shrinks to fit. */
export function planCache({
  bytesPerToken,
  maxPositions,
  maxNumSeqs,
  maxModelLen,
  budgetBytes,
}: CacheNeeds): CachePlan {
  const affordableBlocks = Math.max(1, Math.floor(budgetBytes / (bytesPerToken * BLOCK_SIZE)))
  const longest = Math.min(maxPositions, affordableBlocks * BLOCK_SIZE)
  const length = maxModelLen ?? longest
  if (length > longest) {
    const limit =
      longest === maxPositions
        ? `the model has ${longest} positions`
        : `the ${Math.round(budgetBytes / 2 ** 20)} MiB that the KV cache may take hold ${longest} tokens`
    throw setupFailed(`--max-model-len is ${length}, but ${limit}. Set it to ${longest} or less.`)
  }
  const blocks = Math.min(affordableBlocks, maxNumSeqs * Math.ceil(length / BLOCK_SIZE))
  return { blocks, blockSize: BLOCK_SIZE, maxModelLen: length }
}
