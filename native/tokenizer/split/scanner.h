// The steps that patterns are made of, one character at a time.
#pragma once

#include "tokenizer/split/window.h"

namespace tokenduct::tokenizer {

inline bool IsNewline(char byte) { return byte == '\n' || byte == '\r'; }

// The size of the contraction ('s, 't, 're, 've, 'm, 'll or 'd) at `at`, or 0.
template <bool kIgnoreCase>
uint32_t ContractionSize(const char* at, const char* end) {
  if (*at != '\'' || end - at < 2) return 0;
  constexpr char kFold = kIgnoreCase ? 0x20 : 0;
  const int first = at[1] | kFold;
  if (first == 's' || first == 't' || first == 'm' || first == 'd') return 2;
  if (end - at < 3) return 0;
  const int second = at[2] | kFold;
  if (((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l')) return 3;
  // The long s is the only character outside ASCII that folds to one of these letters.
  return kIgnoreCase && ReadChar(at + 1).code == 0x17f ? 3 : 0;
}

// Moves the boundaries of `starts` so that each contraction that opens a piece is a piece.
template <bool kIgnoreCase>
uint64_t SplitContractions(uint64_t starts, const Window& window, const char* text, const char* end) {
  for (uint64_t found = starts & window.apostrophe & (window.letter >> 1); found != 0; found &= found - 1) {
    const int position = std::countr_zero(found);
    if (const uint32_t size = ContractionSize<kIgnoreCase>(text + position, end)) {
      const uint64_t bit = uint64_t{1} << position;
      starts = (starts & ~(bit << 1)) | bit << size;
    }
  }
  return starts;
}

// Where \s+(?!\S)|\s+ ends, for spaces that text follows: it leaves the last one, unless that is the only one.
inline const char* LeaveLastSpace(const char* run, const char* run_end) {
  const char* const last = run_end - ReadCharBefore(run_end).size;
  return last == run ? run_end : last;
}

template <typename Pattern>
struct Scanner {
  const char* end;
  const CharInfo* info;

  Kind KindAt(const char* at) const {
    const char32_t code = ReadChar(at).code;
    return Pattern::KindOf(code, info[code]);
  }

  bool Has(const char* at, Kind kind) const { return at < end && KindAt(at) == kind; }

  const char* SkipWhile(const char* at, auto accepts) const {
    while (at < end) {
      const Char next = ReadChar(at);
      if (!accepts(Pattern::KindOf(next.code, info[next.code]))) break;
      at += next.size;
    }
    return at;
  }

  const char* SkipRun(const char* at, Kind kind) const {
    return SkipWhile(at, [kind](Kind found) { return found == kind; });
  }

  const char* SkipNewlines(const char* at) const {
    while (at < end && IsNewline(*at)) ++at;
    return at;
  }
};

}  // namespace tokenduct::tokenizer
