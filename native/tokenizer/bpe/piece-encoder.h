#pragma once

#include <vector>

#include "tokenizer/bpe/bpe-model.h"
#include "tokenizer/bpe/long-merge.h"
#include "tokenizer/bpe/piece-cache.h"
#include "tokenizer/kernels/kernel.h"

namespace tokenduct::tokenizer {

// Turns batches of pieces into ids: from the cache where it can, and by merging all the others together.
class PieceEncoder {
 public:
  PieceEncoder(const BpeModel& model, const Kernel& kernel) : model_(model), kernel_(kernel) {}

  void Encode(PaddedText text, const PieceBatch& batch, Buffer<uint32_t>& ids);

 private:
  uint32_t* EmitCached(const char* text, const PieceBatch& batch, uint32_t* out);
  void MergeMisses();
  uint32_t* CloseGaps(uint32_t* end);

  const BpeModel& model_;
  const Kernel& kernel_;
  PieceCache cache_;
  // Each miss holds a gap in the output, of one id for each of its bytes.
  std::vector<MergeJob> misses_;
  ShortJobs short_jobs_;
  LongMerger long_merger_;
};

}  // namespace tokenduct::tokenizer
