// What the AVX-512 kernels share. They give the same bits as those for AVX2, so a fleet may mix processors.
#pragma once

#include "runtime/avx2.h"

#ifdef TOKENDUCT_AVX2

#define TOKENDUCT_AVX512 __attribute__((target("avx512f,avx512bw,avx512vnni")))
#define TOKENDUCT_AVX512_INLINE TOKENDUCT_AVX512 __attribute__((always_inline)) inline

namespace tokenduct::runtime {

constexpr size_t kAvx512Lanes = 16;

inline bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni");
}

}  // namespace tokenduct::runtime

#endif
