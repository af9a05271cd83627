#pragma once

#include <cstdint>
#include <string_view>

#include "tokenizer/buffer.h"

namespace tokenduct::tokenizer {

// Odd, with evenly mixed bits. The high bits of a product with one of these depend on all of the other factor.
inline constexpr uint64_t kMixA = 0x9e3779b97f4a7c15, kMixB = 0xd1b54a32d192ed03;

inline uint64_t HashBytes(std::string_view bytes) {
  const auto mix = [](uint64_t state, uint64_t word) {
    state = (state ^ word) * kMixA;
    return state ^ state >> 32;
  };
  uint64_t state = bytes.size() * kMixB;
  uint64_t last = 0;
  if (bytes.size() >= 8) {
    for (size_t at = 0; at + 8 < bytes.size(); at += 8) state = mix(state, LoadWord(&bytes[at]));
    last = LoadWord(&bytes[bytes.size() - 8]);
  } else {
    for (const char& byte : bytes) last = last << 8 | ByteAt(&byte);
  }
  return mix(mix(state, last), 0);
}

}  // namespace tokenduct::tokenizer
