#include "tokenizer/length-bound.h"

#include <algorithm>

#include "tokenizer/buffer.h"

namespace tokenduct::tokenizer {
namespace {

constexpr uint32_t kWeightOfId = 1 << 20;

}  // namespace

void LengthBound::AddToken(std::string_view bytes) {
  for (const char& byte : bytes) {
    uint32_t& longest = longest_with_[ByteAt(&byte)];
    longest = std::max(longest, static_cast<uint32_t>(bytes.size()));
  }
}

void LengthBound::Finish(size_t most_added_bytes, size_t shrink, bool loses_text) {
  size_t longest = std::max<size_t>(most_added_bytes, 1);
  for (size_t byte = 0; byte < weights_.size(); ++byte) {
    weights_[byte] = kWeightOfId / std::max(longest_with_[byte], 1u);
    longest = std::max<size_t>(longest, longest_with_[byte]);
  }
  if (!loses_text && longest != UINT32_MAX) most_bytes_per_id_ = longest * shrink;
}

bool LengthBound::Outweighs(std::string_view text, size_t limit) const {
  uint64_t weight = 0;
  for (const char& byte : text) {
    weight += weights_[ByteAt(&byte)];
    if (weight / kWeightOfId > limit) return true;
  }
  return false;
}

}  // namespace tokenduct::tokenizer
