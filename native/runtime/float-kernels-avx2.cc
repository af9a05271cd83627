#include "runtime/float-kernels.h"

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

#include <algorithm>
#include <limits>

#define TOKENDUCT_AVX2 __attribute__((target("avx2,fma")))

namespace tokenduct::runtime {
namespace {

constexpr size_t kLanes = 8;

// Selects the first `count` lanes.
TOKENDUCT_AVX2 __m256i FirstLanes(size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// The sums of the lanes of four vectors.
TOKENDUCT_AVX2 __m128 SumLanes(__m256 a, __m256 b, __m256 c, __m256 d) {
  const __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
  return _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
}

// Several rows share each load of the vector, and give the processor independent sums to work on.
template <size_t kRows>
TOKENDUCT_AVX2 void DotSomeRows(const float* vector, const float* first, size_t width, size_t stride, float* dots) {
  __m256 sums[kRows];
  for (__m256& sum : sums) sum = _mm256_setzero_ps();
  size_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    const __m256 part = _mm256_loadu_ps(vector + i);
    for (size_t r = 0; r < kRows; ++r) {
      sums[r] = _mm256_fmadd_ps(part, _mm256_loadu_ps(first + r * stride + i), sums[r]);
    }
  }
  if (i < width) {
    const __m256i tail = FirstLanes(width - i);
    const __m256 part = _mm256_maskload_ps(vector + i, tail);
    for (size_t r = 0; r < kRows; ++r) {
      sums[r] = _mm256_fmadd_ps(part, _mm256_maskload_ps(first + r * stride + i, tail), sums[r]);
    }
  }
  if constexpr (kRows == 1) {
    _mm_store_ss(dots, SumLanes(sums[0], sums[0], sums[0], sums[0]));
  } else {
    for (size_t r = 0; r < kRows; r += 4) {
      _mm_storeu_ps(dots + r, SumLanes(sums[r], sums[r + 1], sums[r + 2], sums[r + 3]));
    }
  }
}

TOKENDUCT_AVX2 void DotRows(const float* vector, const Rows& rows, float* dots) {
  const auto [first, count, width, stride] = rows;
  size_t r = 0;
  for (; r + 8 <= count; r += 8) DotSomeRows<8>(vector, first + r * stride, width, stride, dots + r);
  for (; r < count; ++r) DotSomeRows<1>(vector, first + r * stride, width, stride, dots + r);
}

// A slice of the sum stays in registers while every row passes.
template <size_t kVectors>
TOKENDUCT_AVX2 void AddSlice(const float* weights, const Rows& rows, size_t start, float* sum) {
  __m256 slice[kVectors];
  for (size_t v = 0; v < kVectors; ++v) slice[v] = _mm256_loadu_ps(sum + start + v * kLanes);
  const float* row = rows.first + start;
  for (size_t r = 0; r < rows.count; ++r, row += rows.stride) {
    const __m256 weight = _mm256_set1_ps(weights[r]);
    for (size_t v = 0; v < kVectors; ++v) {
      slice[v] = _mm256_fmadd_ps(weight, _mm256_loadu_ps(row + v * kLanes), slice[v]);
    }
  }
  for (size_t v = 0; v < kVectors; ++v) _mm256_storeu_ps(sum + start + v * kLanes, slice[v]);
}

TOKENDUCT_AVX2 void AddRows(const float* weights, const Rows& rows, float* sum) {
  size_t i = 0;
  for (; i + 8 * kLanes <= rows.width; i += 8 * kLanes) AddSlice<8>(weights, rows, i, sum);
  for (; i + kLanes <= rows.width; i += kLanes) AddSlice<1>(weights, rows, i, sum);
  if (i < rows.width) {
    kPortableKernels.add_rows(weights, {rows.first + i, rows.count, rows.width - i, rows.stride}, sum + i);
  }
}

TOKENDUCT_AVX2 float Largest(const float* values, size_t count) {
  __m256 largest = _mm256_set1_ps(-std::numeric_limits<float>::infinity());
  size_t i = 0;
  // The instruction returns its second operand when the first is NaN.
  for (; i + kLanes <= count; i += kLanes) largest = _mm256_max_ps(_mm256_loadu_ps(values + i), largest);
  float rest[2 * kLanes];
  _mm256_storeu_ps(rest, largest);
  std::copy(values + i, values + count, rest + kLanes);
  return kPortableKernels.largest(rest, kLanes + count - i);
}

// e^x = 2^n e^r with |r| <= ln(2) / 2, where the Taylor series to r^7 is exact to fp32's last bit or two.
TOKENDUCT_AVX2 __m256 Exp(__m256 x) {
  constexpr float kLn2High = 0x1.62e4p-1f;  // Short enough that its product with n is exact.
  constexpr float kLn2Low = 0.6931471805599453 - kLn2High;
  const __m256i n = _mm256_cvtps_epi32(_mm256_mul_ps(x, _mm256_set1_ps(1.44269504f)));
  __m256 r = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(n), _mm256_set1_ps(kLn2High), x);
  r = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(n), _mm256_set1_ps(kLn2Low), r);
  __m256 series = _mm256_set1_ps(1.0f / 5040);
  for (float term : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 1.0f / 2, 1.0f, 1.0f}) {
    series = _mm256_fmadd_ps(series, r, _mm256_set1_ps(term));
  }
  const __m256i power = _mm256_add_epi32(_mm256_castps_si256(series), _mm256_slli_epi32(n, 23));
  return _mm256_and_ps(_mm256_castsi256_ps(power), _mm256_cmp_ps(x, _mm256_set1_ps(kLeastExponent), _CMP_GT_OQ));
}

TOKENDUCT_AVX2 float Exponentiate(const float* values, size_t count, float largest, float scale, float* powers) {
  const __m256 shift = _mm256_set1_ps(largest);
  const __m256 factor = _mm256_set1_ps(scale);
  __m256 sum = _mm256_setzero_ps();
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const __m256 power = Exp(_mm256_mul_ps(_mm256_sub_ps(_mm256_loadu_ps(values + i), shift), factor));
    _mm256_storeu_ps(powers + i, power);
    sum = _mm256_add_ps(sum, power);
  }
  const float whole_vectors = _mm_cvtss_f32(SumLanes(sum, sum, sum, sum));
  return whole_vectors + kPortableKernels.exponentiate(values + i, count - i, largest, scale, powers + i);
}

constexpr FloatKernels kKernels = {DotRows, AddRows, Largest, Exponentiate};

}  // namespace

const FloatKernels* Avx2Kernels() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kKernels : nullptr;
}

}  // namespace tokenduct::runtime

#else

const tokenduct::runtime::FloatKernels* tokenduct::runtime::Avx2Kernels() { return nullptr; }

#endif
