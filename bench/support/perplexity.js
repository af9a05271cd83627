// A model's perplexity, from its decoder's logits at every position.

/** Positions whose logits are held at once. */
const CHUNK_TOKENS = 128

function logProbability(logits, id) {
  let [largest, sum] = [Number.NEGATIVE_INFINITY, 0]
  for (let index = 0; index < logits.length; index++) largest = Math.max(largest, logits[index])
  for (let index = 0; index < logits.length; index++) sum += Math.exp(logits[index] - largest)
  return logits[id] - largest - Math.log(sum)
}

const range = (length) => Int32Array.from({ length }, (_, index) => index)

/** Each of the `passages` of ids is read with no context, and all its tokens but the first are scored. */
export function perplexity({ decoder, cache, vocabSize }, passages) {
  const logits = new Float32Array(CHUNK_TOKENS * vocabSize)
  let [total, scored] = [0, 0]
  for (const passage of passages) {
    const blockTable = range(Math.ceil(passage.length / cache.blockSize))
    for (let past = 0; past < passage.length - 1; past += CHUNK_TOKENS) {
      const ids = Int32Array.from(passage.slice(past, Math.min(past + CHUNK_TOKENS, passage.length - 1)))
      const lengths = { cumulativeLengths: Int32Array.of(0, ids.length), pastLengths: Int32Array.of(past) }
      decoder.forward({ ids, ...lengths, blockTable, logitRows: range(ids.length) }, logits)
      for (let row = 0; row < ids.length; row++) {
        total += logProbability(logits.subarray(row * vocabSize, (row + 1) * vocabSize), passage[past + row + 1])
      }
      scored += ids.length
    }
  }
  return Math.exp(-total / scored)
}
