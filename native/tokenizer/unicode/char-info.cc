#include "tokenizer/unicode/char-info.h"

#include <algorithm>
#include <iterator>

namespace tokenduct::tokenizer {
namespace {

constexpr uint32_t kRuns[] = {
#include "tokenizer/unicode/char-runs.inc"
};
static_assert((kRuns[std::size(kRuns) - 1] & 0xff) == 0, "the last run has no end, so it must be the default");

// Flat, so that a look-up is one load. The unassigned planes are never written, and so take no memory.
CharInfo table[0x110000];

const CharInfo* ExpandRuns() {
  for (size_t i = 0; i + 1 < std::size(kRuns); ++i) {
    const CharInfo info{static_cast<uint8_t>(kRuns[i])};
    if (info.bits != 0) std::fill(table + (kRuns[i] >> 8), table + (kRuns[i + 1] >> 8), info);
  }
  return table;
}

}  // namespace

const CharInfo* CharInfoTable() {
  static const CharInfo* const expanded = ExpandRuns();
  return expanded;
}

}  // namespace tokenduct::tokenizer
