#include "runtime/avx512.h"
#include "runtime/float-kernels.h"

#ifdef TOKENDUCT_AVX512

namespace tokenduct::runtime {
namespace {

constexpr size_t kLanes = kAvx512Lanes;
// Each row's sum is a chain of its own. These keep two multipliers busy, and their addresses fit the registers.
constexpr size_t kMostRows = 8;
constexpr size_t kPrefetchFloats = 512;

template <size_t kRows = kMostRows>
TOKENDUCT_AVX512_INLINE void AddStrip(size_t rows, Rows<float> sums, Rows<const float> left, Rows<const float> right,
                                      size_t depth) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return AddStrip<kRows - 1>(rows, sums, left, right, depth);
  }
  __m512 totals[kRows];
#pragma GCC unroll 8
  for (size_t row = 0; row < kRows; ++row) totals[row] = _mm512_loadu_ps(sums[row]);
  for (size_t k = 0; k < depth; ++k) {
    __builtin_prefetch(right[k] + kPrefetchFloats);
    const __m512 factors = _mm512_loadu_ps(right[k]);
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row) {
      totals[row] = _mm512_fmadd_ps(_mm512_set1_ps(left[row][k]), factors, totals[row]);
    }
  }
#pragma GCC unroll 8
  for (size_t row = 0; row < kRows; ++row) _mm512_storeu_ps(sums[row], totals[row]);
}

TOKENDUCT_AVX512 void AddProduct(const FloatProduct& product) {
  const auto [sums, left, right, rows, depth, width] = product;
  size_t column = 0;
  for (; column + kLanes <= width; column += kLanes) {
    for (size_t row = 0; row < rows; row += kMostRows) {
      AddStrip(rows - row, sums.From(row, column), left.From(row, 0), right.From(0, column), depth);
    }
  }
  if (column == width) return;
  kPortableFloats.add_product({sums.From(0, column), left, right.From(0, column), rows, depth, width - column});
}

}  // namespace

const FloatKernels* Avx512Floats() {
  if (!HasAvx512()) return nullptr;
  static const FloatKernels kernels = [] {
    FloatKernels wider = *Avx2Floats();
    wider.add_product = AddProduct;
    return wider;
  }();
  return &kernels;
}

}  // namespace tokenduct::runtime

#else

const tokenduct::runtime::FloatKernels* tokenduct::runtime::Avx512Floats() { return nullptr; }

#endif
