// 64 bytes of text as bit masks. Bit i stands for byte i, so `mask << 1` reads "the byte before is in mask".
#pragma once

#include <bit>
#include <cstdint>

#include "tokenizer/unicode/char-info.h"
#include "tokenizer/unicode/utf8.h"

namespace tokenduct::tokenizer {

inline constexpr uint32_t kWindowSize = 64;

// What a pattern takes a character for.
enum class Kind : uint8_t { kLetter, kNumber, kSpace, kOther };

// Every byte of a character is in that character's class.
struct Window {
  uint64_t letter;
  uint64_t number;
  uint64_t space;
  uint64_t blank;    // U+0020
  uint64_t newline;  // CR and LF
  uint64_t apostrophe;
  uint64_t non_ascii;
  uint64_t continuation;
  // A kernel fills the masks above, knowing ASCII alone. Complete() does the rest.
  uint64_t other;

  // Classifies the wide characters, and leaves out the bytes that are not `inside` the text.
  template <typename Pattern>
  void Complete(const char* text, uint64_t inside, const CharInfo* info) {
    if (uint64_t leads = non_ascii & ~continuation & inside) {
      uint64_t letter_leads = 0, number_leads = 0, space_leads = 0;
      do {
        const uint64_t lead = leads & (0 - leads);
        const Kind kind = Pattern::KindOf(info[ReadChar(text + std::countr_zero(leads)).code]);
        if (kind == Kind::kLetter) letter_leads |= lead;
        if (kind == Kind::kNumber) number_leads |= lead;
        if (kind == Kind::kSpace) space_leads |= lead;
        leads ^= lead;
      } while (leads != 0);
      letter |= WholeChars(letter_leads);
      number |= WholeChars(number_leads);
      space |= WholeChars(space_leads);
    }
    letter &= inside;
    number &= inside;
    space &= inside;
    newline &= inside;
    other = inside & ~(letter | number | space);
  }

  // The first byte of the character that follows each of those that start at `leads`.
  uint64_t NextChars(uint64_t leads) const { return ((leads << 1) + continuation) & ~continuation; }

  // The first byte of each space that comes right before one of `followers`. A space has three bytes at most.
  uint64_t SpacesBefore(uint64_t followers) const {
    uint64_t bytes = space & (followers >> 1);
    for (int i = 0; i < 2; ++i) bytes = (bytes & ~continuation) | (bytes & continuation) >> 1;
    return bytes;
  }

  static uint64_t RunStarts(uint64_t mask) { return mask & ~(mask << 1); }

  // The runs of `mask` whose first bit is in `starts`. The addition's carry sweeps through each of them.
  static uint64_t RunsFrom(uint64_t starts, uint64_t mask) { return mask & ~(mask + (starts & mask)); }

  // The runs of `mask` whose last bit is in `ends`.
  static uint64_t RunsUpTo(uint64_t ends, uint64_t mask) {
    ends &= mask;
    if (ends == 0) return 0;
    for (uint32_t reach = 1; reach < kWindowSize; reach *= 2) {
      ends |= (ends >> reach) & mask;
      mask &= mask >> reach;
    }
    return ends;
  }

 private:
  uint64_t WholeChars(uint64_t leads) const { return leads | RunsFrom(leads << 1, continuation); }
};

}  // namespace tokenduct::tokenizer
