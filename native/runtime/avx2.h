// What the AVX2 kernels share. TOKENDUCT_AVX2 is defined where the compiler can build them into a plain x64 binary.
#pragma once

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

#include <algorithm>
#include <cstddef>

#define TOKENDUCT_AVX2 __attribute__((target("avx2,fma")))
#define TOKENDUCT_AVX2_INLINE __attribute__((target("avx2,fma"), always_inline)) inline

namespace tokenduct::runtime {

constexpr size_t kAvx2Lanes = 8;
// Far enough ahead to hide the memory's latency, and across the page ends at which the processor's own guess stops.
constexpr size_t kPrefetchBytes = 2048;

inline bool HasAvx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

}  // namespace tokenduct::runtime

#endif
