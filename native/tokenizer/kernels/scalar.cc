#include "tokenizer/kernels/kernel.h"

namespace tokenduct::tokenizer {
namespace {

struct Scalar {
  template <uint32_t kCount>
  static uint32_t Lowest(const uint32_t* values) {
    uint32_t lowest = values[0];
    for (uint32_t i = 0; i < kCount; ++i) lowest = std::min(lowest, values[i]);
    return lowest;
  }
};

void Split(SplitPattern pattern, PaddedText text, PieceBatch& batch) {
  std::visit([&]<typename Pattern>(Pattern) { SplitByCharacter<Pattern>(text, batch); }, pattern);
}

constexpr Kernel kScalar{"scalar", Split, MergeShort<Scalar>};

}  // namespace

const Kernel& ScalarKernel() { return kScalar; }

}  // namespace tokenduct::tokenizer
