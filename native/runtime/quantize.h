// Rounds a block of finite weights to small signed integers that share a scale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tokenduct::runtime {

// NaN if there is one.
float LargestMagnitude(std::span<const float> values);

// Writes integers in [-2^(bits-1), 2^(bits-1) - 1], and returns the scale, which may be negative. `bits` is 4 or 8.
// The scale has eight significant bits, so a bfloat16 holds it exactly, and so does a float16 within its range.
float QuantizeBlock(const float* values, size_t count, int bits, int8_t* out);

}  // namespace tokenduct::runtime
