// The inner loops of attention and sampling. Each set computes the same, up to rounding.
#pragma once

#include <cstddef>

namespace tokenduct::runtime {

// `count` rows of `width` floats, each `stride` floats after the last.
struct Rows {
  const float* first;
  size_t count;
  size_t width;
  size_t stride;
};

// Smaller powers of e count as 0. They change no sum, and their products would be subnormal, which is slow.
constexpr float kLeastExponent = -60;

struct FloatKernels {
  // dots[r] = vector · rows[r]
  void (*dot_rows)(const float* vector, const Rows& rows, float* dots);
  // sum += weights[r] * rows[r], for each r
  void (*add_rows)(const float* weights, const Rows& rows, float* sum);
  // Ignores NaN. Minus infinity when there is nothing else.
  float (*largest)(const float* values, size_t count);
  // powers[i] = exp((values[i] - largest) * scale), or 0 for NaN; returns their sum. May work in place.
  float (*exponentiate)(const float* values, size_t count, float largest, float scale, float* powers);
};

extern const FloatKernels kPortableKernels;

// Null where the processor or the compiler lacks AVX2 and FMA.
const FloatKernels* Avx2Kernels();

inline const FloatKernels& ChooseKernels(bool portable_only) {
  const FloatKernels* fast = portable_only ? nullptr : Avx2Kernels();
  return fast != nullptr ? *fast : kPortableKernels;
}

}  // namespace tokenduct::runtime
