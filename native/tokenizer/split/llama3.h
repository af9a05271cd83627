#pragma once

#include "tokenizer/split/clauses.h"

namespace tokenduct::tokenizer {

// (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+
//
// Qwen takes digits one by one, and from 3.5 on counts marks as letters.
template <int kMaxDigits, Kind kMarks>
struct Llama3Family {
  static constexpr KindTable kKinds{{.mark = kMarks}};
  static Kind KindOf(char32_t, CharInfo info) { return kKinds[info]; }

  static const char* PieceEnd(const char* at, const Scanner<Llama3Family>& scan) {
    if (const uint32_t size = ContractionSize<true>(at, scan.end)) return at + size;
    const Kind kind = scan.KindAt(at);
    if (kind == Kind::kNumber) return Digits<kMaxDigits>::End(at, scan);
    const char* const next = at + ReadChar(at).size;
    if (kind == Kind::kLetter || (!IsNewline(*at) && scan.Has(next, Kind::kLetter))) {
      return scan.SkipRun(next, Kind::kLetter);
    }
    if (kind == Kind::kOther || (*at == ' ' && scan.Has(next, Kind::kOther))) {
      return scan.SkipNewlines(scan.SkipRun(next, Kind::kOther));
    }
    const char* const run_end = scan.SkipRun(next, Kind::kSpace);
    return Spaces::End(at, run_end, run_end == scan.end);
  }

  static Starts PieceStarts(const Window& window, const char* text, const char* end) {
    const uint64_t tails = Window::RunsFrom(window.other << 1, window.newline);
    const uint64_t starts = WordAndPunctuationStarts(window, window.other) | Digits<kMaxDigits>::Starts(window) |
                            Spaces::Starts(window, tails, window.letter | window.number | window.other);
    return {SplitContractions<true>(starts, window, text, end)};
  }
};

using Llama3 = Llama3Family<3, Kind::kOther>;
using Qwen2 = Llama3Family<1, Kind::kOther>;
using Qwen35 = Llama3Family<1, Kind::kLetter>;

}  // namespace tokenduct::tokenizer
