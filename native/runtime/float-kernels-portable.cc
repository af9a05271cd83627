#include <cmath>
#include <limits>

#include "runtime/float-kernels.h"

namespace tokenduct::runtime {
namespace {

// Separate running sums let the compiler use whatever vectors the target has, without reordering any addition.
constexpr size_t kLanes = 8;

void DotRows(const float* vector, const Rows& rows, float* dots) {
  for (size_t r = 0; r < rows.count; ++r) {
    const float* row = rows.first + r * rows.stride;
    float lanes[kLanes] = {};
    size_t i = 0;
    for (; i + kLanes <= rows.width; i += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += vector[i + lane] * row[i + lane];
    }
    float dot = 0;
    for (; i < rows.width; ++i) dot += vector[i] * row[i];
    for (float lane : lanes) dot += lane;
    dots[r] = dot;
  }
}

void AddRows(const float* weights, const Rows& rows, float* sum) {
  for (size_t r = 0; r < rows.count; ++r) {
    const float* row = rows.first + r * rows.stride;
    const float weight = weights[r];
    for (size_t i = 0; i < rows.width; ++i) sum[i] += weight * row[i];
  }
}

float Largest(const float* values, size_t count) {
  float largest = -std::numeric_limits<float>::infinity();
  for (size_t i = 0; i < count; ++i) {
    if (values[i] > largest) largest = values[i];
  }
  return largest;
}

float Exponentiate(const float* values, size_t count, float largest, float scale, float* powers) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) {
    const float exponent = (values[i] - largest) * scale;
    powers[i] = exponent > kLeastExponent ? std::exp(exponent) : 0;
    sum += powers[i];
  }
  return static_cast<float>(sum);
}

}  // namespace

const FloatKernels kPortableKernels = {DotRows, AddRows, Largest, Exponentiate};

}  // namespace tokenduct::runtime
