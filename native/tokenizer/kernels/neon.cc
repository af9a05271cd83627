#include "tokenizer/kernels/kernel.h"

#if defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)

#include <arm_neon.h>

namespace tokenduct::tokenizer {
namespace {

// 64 bytes. Each test gives one bit for each of them.
class Block {
 public:
  explicit Block(const char* bytes) : parts_(vld4q_u8(reinterpret_cast<const uint8_t*>(bytes))) {}

  uint64_t NonAscii() const {
    return Bits([](uint8x16_t bytes) { return bytes; });
  }
  uint64_t Equal(uint8_t value) const {
    return Bits([=](uint8x16_t bytes) { return Is(bytes, value); });
  }
  uint64_t Either(uint8_t a, uint8_t b) const {
    return Bits([=](uint8x16_t bytes) { return vorrq_u8(Is(bytes, a), Is(bytes, b)); });
  }
  uint64_t InRange(uint8_t first, uint8_t last) const {
    return Bits([=](uint8x16_t bytes) { return IsIn(bytes, first, last); });
  }
  uint64_t AsciiLetters() const {
    return Bits([](uint8x16_t bytes) { return IsIn(vorrq_u8(bytes, vdupq_n_u8(0x20)), 'a', 'z'); });
  }

 private:
  static uint8x16_t Is(uint8x16_t bytes, uint8_t value) { return vceqq_u8(bytes, vdupq_n_u8(value)); }
  static uint8x16_t IsIn(uint8x16_t bytes, uint8_t first, uint8_t last) {
    return vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(first)), vdupq_n_u8(static_cast<uint8_t>(last - first)));
  }

  // NEON has no instruction that gathers top bits. But lane i of part j is byte 4i + j, so shifting the parts into one
  // another leaves four consecutive bits in both halves of each lane, and narrowing takes one half from each.
  uint64_t Bits(auto test) const {
    const uint8x16_t low_two = vsriq_n_u8(test(parts_.val[1]), test(parts_.val[0]), 1);
    const uint8x16_t high_two = vsriq_n_u8(test(parts_.val[3]), test(parts_.val[2]), 1);
    const uint8x16_t four = vsriq_n_u8(high_two, low_two, 2);
    const uint8x16_t twice = vsriq_n_u8(four, four, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(twice), 4)), 0);
  }

  uint8x16x4_t parts_;
};

struct Neon {
  template <uint32_t kCount>
  static uint32_t Lowest(const uint32_t* values) {
    uint32x4_t four = vld1q_u32(values);
    for (uint32_t i = 4; i < kCount; i += 4) four = vminq_u32(four, vld1q_u32(values + i));
    return vminvq_u32(four);
  }
};

template <typename Pattern>
[[gnu::flatten]] void SplitAs(Pattern, PaddedText text, PieceBatch& batch) {
  SplitByWindow<Pattern, Block>(text, batch);
}

void Split(SplitPattern pattern, PaddedText text, PieceBatch& batch) {
  std::visit([&](auto known) { SplitAs(known, text, batch); }, pattern);
}

constexpr Kernel kNeon{"neon", Split, MergeShort<Neon>};

}  // namespace

// Every arm64 CPU has NEON.
const Kernel* NeonKernel() { return &kNeon; }

}  // namespace tokenduct::tokenizer

#else

const tokenduct::tokenizer::Kernel* tokenduct::tokenizer::NeonKernel() { return nullptr; }

#endif
