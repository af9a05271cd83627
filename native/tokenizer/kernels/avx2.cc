#include "tokenizer/kernels/kernel.h"

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

// Only the functions so marked use these instructions, so the addon loads on any x86-64. `flatten` pulls the shared
// templates into them, where they are compiled for the same instructions.
#define TOKENDUCT_AVX2 [[gnu::target("avx2,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]]

namespace tokenduct::tokenizer {
namespace {

// 64 bytes. Each test gives one bit for each of them.
class Block {
 public:
  TOKENDUCT_AVX2 explicit Block(const char* bytes)
      : low_(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes))),
        high_(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes + 32))) {}

  TOKENDUCT_AVX2 uint64_t NonAscii() const { return Bits(low_, high_); }
  TOKENDUCT_AVX2 uint64_t Equal(uint8_t value) const { return Bits(Is(low_, value), Is(high_, value)); }
  TOKENDUCT_AVX2 uint64_t Either(uint8_t a, uint8_t b) const {
    return Bits(_mm256_or_si256(Is(low_, a), Is(low_, b)), _mm256_or_si256(Is(high_, a), Is(high_, b)));
  }
  TOKENDUCT_AVX2 uint64_t InRange(uint8_t first, uint8_t last) const {
    return Bits(IsIn(low_, first, last), IsIn(high_, first, last));
  }
  TOKENDUCT_AVX2 uint64_t AsciiLetters() const {
    const __m256i fold = Repeat(0x20);
    return Bits(IsIn(_mm256_or_si256(low_, fold), 'a', 'z'), IsIn(_mm256_or_si256(high_, fold), 'a', 'z'));
  }

 private:
  TOKENDUCT_AVX2 static uint64_t Bits(__m256i low, __m256i high) {
    return static_cast<uint32_t>(_mm256_movemask_epi8(low)) | static_cast<uint64_t>(_mm256_movemask_epi8(high)) << 32;
  }
  TOKENDUCT_AVX2 static __m256i Repeat(int byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
  TOKENDUCT_AVX2 static __m256i Is(__m256i bytes, uint8_t value) { return _mm256_cmpeq_epi8(bytes, Repeat(value)); }

  // AVX2 compares only signed bytes, so the range is moved to start at -128.
  TOKENDUCT_AVX2 static __m256i IsIn(__m256i bytes, uint8_t first, uint8_t last) {
    return _mm256_cmpgt_epi8(Repeat(last - first + 1 - 0x80), _mm256_add_epi8(bytes, Repeat(0x80 - first)));
  }

  __m256i low_, high_;
};

struct Avx2 {
  template <uint32_t kCount>
  TOKENDUCT_AVX2 static uint32_t Lowest(const uint32_t* values) {
    const auto* const blocks = reinterpret_cast<const __m256i*>(values);
    __m256i eight = _mm256_load_si256(blocks);
    for (uint32_t i = 1; i < kCount / 8; ++i) eight = _mm256_min_epu32(eight, _mm256_load_si256(blocks + i));
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    four = _mm_min_epu32(four, _mm_shuffle_epi32(four, _MM_SHUFFLE(1, 0, 3, 2)));
    four = _mm_min_epu32(four, _mm_shuffle_epi32(four, _MM_SHUFFLE(2, 3, 0, 1)));
    return static_cast<uint32_t>(_mm_cvtsi128_si32(four));
  }
};

template <typename Pattern>
TOKENDUCT_AVX2 void SplitAs(Pattern, PaddedText text, PieceBatch& batch) {
  SplitByWindow<Pattern, Block>(text, batch);
}

void Split(SplitPattern pattern, PaddedText text, PieceBatch& batch) {
  std::visit([&](auto known) { SplitAs(known, text, batch); }, pattern);
}

TOKENDUCT_AVX2 void MergeShortPieces(const BpeModel& model, const ShortJobs& jobs) { MergeShort<Avx2>(model, jobs); }

constexpr Kernel kAvx2{"avx2", Split, MergeShortPieces};

}  // namespace

// Every CPU with BMI2 also has the other scalar instructions named above.
const Kernel* Avx2Kernel() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? &kAvx2 : nullptr;
}

}  // namespace tokenduct::tokenizer

#else

const tokenduct::tokenizer::Kernel* tokenduct::tokenizer::Avx2Kernel() { return nullptr; }

#endif
