#pragma once

#include <vector>

#include "tokenizer/bpe/bpe-model.h"
#include "tokenizer/bpe/long-merge.h"
#include "tokenizer/bpe/piece-cache.h"
#include "tokenizer/bpe/whole-tokens.h"
#include "tokenizer/kernels/kernel.h"

namespace tokenduct::tokenizer {

// Turns batches of pieces into ids: from the cache where it can, and by merging all the others together.
class PieceEncoder {
 public:
  PieceEncoder(const BpeModel& model, const WholeTokens& whole_tokens, const Kernel& kernel)
      : model_(model), whole_tokens_(whole_tokens), kernel_(kernel) {}

  // Fills the cache from the vocabulary, unless that is done. Until then the cache takes no memory.
  void Prepare();

  // Appends the pieces' ids. A piece that is not cached leaves a gap, of one id for each of its bytes, so that the
  // misses of many small batches can be merged together.
  void Encode(PaddedText text, const PieceBatch& batch, Buffer<uint32_t>& ids);
  // Fills and closes the gaps.
  void Settle(Buffer<uint32_t>& ids);
  // Forgets the gaps of ids that nobody will read.
  void Discard();

 private:
  struct Gap {
    size_t start, size;
  };

  uint32_t* EmitRare(std::string_view piece, PieceCache::Key key, uint32_t line, uint32_t* out,
                     const Buffer<uint32_t>& ids);
  void MergeJobs();
  uint32_t* CloseGaps(uint32_t* end);

  const BpeModel& model_;
  const WholeTokens& whole_tokens_;
  const Kernel& kernel_;
  PieceCache cache_;
  bool is_prepared_ = false;
  std::vector<Gap> gaps_;
  // The gaps' pieces, one after another.
  Buffer<char> missed_text_;
  std::vector<MergeJob> jobs_;
  ShortJobs short_jobs_;
  LongMerger long_merger_;
};

}  // namespace tokenduct::tokenizer
