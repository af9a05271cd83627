#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/buffer.h"
#include "tokenizer/steps.h"

namespace tokenduct::tokenizer {

// The bytes that each id stands for. It has the layout of TokenTable in src/tokenizer/codec.ts.
struct TokenTable {
  Buffer<char> bytes;
  std::vector<uint32_t> offsets{0};
  std::vector<uint8_t> special;

  std::string_view BytesOf(uint32_t id) const { return {bytes.data() + offsets[id], offsets[id + 1] - offsets[id]}; }
};

// Turns ids into bytes, which need not be valid UTF-8.
class Decoder {
 public:
  explicit Decoder(const Steps& steps) : unit_(steps.unit), rules_(steps.decoding) {}

  // Gives the next id to a token, spelled as tokenizer.json spells it. An id that is not in use has an empty one.
  void Add(std::string_view token, bool special);

  const TokenTable& table() const { return table_; }
  // What an id gives when it opens the text.
  void AppendOpening(uint32_t id, Buffer<char>& out) const;
  // Ids that the vocabulary lacks give nothing.
  void Decode(std::span<const uint32_t> ids, bool skip_special, Buffer<char>& out) const;

 private:
  void Spell(std::string_view token, std::string_view for_marker, std::string& out) const;

  Unit unit_;
  Decoding rules_;
  TokenTable table_;
  // Filled for Opening::kDropsMarkers alone.
  TokenTable without_markers_;
  std::string scratch_;
};

}  // namespace tokenduct::tokenizer
