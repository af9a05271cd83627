#pragma once

#include "tokenizer/bpe/bpe-model.h"
#include "tokenizer/bpe/short-merge.h"
#include "tokenizer/buffer.h"

namespace tokenduct::tokenizer {

// BPE for a piece of any length, in O(n log n) time and O(n) memory.
class LongMerger {
 public:
  void Run(const BpeModel& model, MergeJob& job);

 private:
  struct Link {
    uint32_t previous, next;
  };

  Buffer<Link> links_;
  Buffer<uint64_t> tree_;
};

}  // namespace tokenduct::tokenizer
