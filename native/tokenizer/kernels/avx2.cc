#include "tokenizer/kernels/kernel.h"

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

// Only the functions so marked use these instructions, so the addon loads on any x86-64. `flatten` pulls the shared
// templates into them, where they are compiled for the same instructions.
#define TOKENDUCT_AVX2 [[gnu::target("avx2,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]]

namespace tokenduct::tokenizer {
namespace {

struct Avx2 {
  TOKENDUCT_AVX2 static Window ClassifyAscii(const char* text) {
    Window window{};
    for (int shift = 0; shift < 64; shift += 32) {
      const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + shift));
      window.letter |= Bits(InRange(_mm256_or_si256(bytes, _mm256_set1_epi8(0x20)), 'a', 'z')) << shift;
      window.number |= Bits(InRange(bytes, '0', '9')) << shift;
      window.space |= Bits(InRange(bytes, '\t', '\r')) << shift;
      window.blank |= Bits(Equal(bytes, ' ')) << shift;
      window.newline |= Bits(_mm256_or_si256(Equal(bytes, '\n'), Equal(bytes, '\r'))) << shift;
      window.apostrophe |= Bits(Equal(bytes, '\'')) << shift;
      window.non_ascii |= Bits(bytes) << shift;
      window.continuation |= Bits(InRange(bytes, 0x80, 0xbf)) << shift;
    }
    window.space |= window.blank;
    return window;
  }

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

 private:
  TOKENDUCT_AVX2 static uint64_t Bits(__m256i lanes) { return static_cast<uint32_t>(_mm256_movemask_epi8(lanes)); }
  TOKENDUCT_AVX2 static __m256i Equal(__m256i bytes, char value) {
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(value));
  }

  // AVX2 compares only signed bytes, so the range is moved to start at -128.
  TOKENDUCT_AVX2 static __m256i InRange(__m256i bytes, int first, int last) {
    const __m256i moved = _mm256_add_epi8(bytes, _mm256_set1_epi8(static_cast<char>(0x80 - first)));
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(static_cast<char>(last - first + 1 - 0x80)), moved);
  }
};

template <typename Pattern>
TOKENDUCT_AVX2 void SplitAs(Pattern, PaddedText text, PieceBatch& batch) {
  SplitByWindow<Pattern, Avx2>(text, batch);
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
