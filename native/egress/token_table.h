#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>

namespace tokenduct::egress {

// A view of the tokenizer's table of bytes by id (TokenTable in src/tokenizer/codec.ts), which must outlive it.
class TokenTable {
 public:
  TokenTable(std::string_view bytes, std::span<const uint32_t> offsets, std::span<const uint8_t> special)
      : bytes_(bytes), offsets_(offsets), special_(special) {
    if (offsets.size() != special.size() + 1 || !std::ranges::is_sorted(offsets) || offsets.back() > bytes.size()) {
      throw std::invalid_argument("the token table's parts do not agree");
    }
  }

  // A model with padded embeddings can emit ids that the tokenizer lacks. They give no text.
  std::string_view BytesOf(uint32_t id, bool skip_special) const {
    if (id >= special_.size() || (skip_special && special_[id] != 0)) return {};
    return {bytes_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }

 private:
  std::string_view bytes_;
  std::span<const uint32_t> offsets_;
  std::span<const uint8_t> special_;
};

}  // namespace tokenduct::egress
