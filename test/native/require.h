#pragma once

#include <cstdio>
#include <cstdlib>

namespace tokenduct::test {

// Aborts, which is what makes libFuzzer keep the input.
inline void Require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", claim);
  std::abort();
}

}  // namespace tokenduct::test
