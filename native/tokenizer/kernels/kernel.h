#pragma once

#include <string_view>

#include "tokenizer/bpe/short-merge.h"
#include "tokenizer/split/split.h"

namespace tokenduct::tokenizer {

// The loops that are compiled once for each instruction set. All kernels give the same results.
struct Kernel {
  const char* name;
  void (*split)(SplitPattern pattern, PaddedText text, PieceBatch& batch);
  void (*merge_short)(const BpeModel& model, const ShortJobs& jobs);
};

const Kernel& ScalarKernel();
// Null where this CPU cannot run them.
const Kernel* Avx2Kernel();
const Kernel* NeonKernel();

// The kernel of that name, or the fastest one for an empty name. Throws when this CPU has no such kernel.
const Kernel& ChooseKernel(std::string_view name);

}  // namespace tokenduct::tokenizer
