#pragma once

#include "tokenizer/split/scanner.h"

namespace tokenduct::tokenizer {

// 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
//
// With kLoneDigits, a Digits step has first cut out each numeric character. The pattern then sees the text end there.
template <bool kLoneDigits>
struct Gpt2Family {
  static constexpr KindTable kKinds{KindTable::Choices{}};
  static Kind KindOf(char32_t, CharInfo info) {
    return kLoneDigits && info.is_numeric() ? Kind::kNumber : kKinds[info];
  }

  static const char* PieceEnd(const char* at, const Scanner<Gpt2Family>& scan) {
    if (const uint32_t size = ContractionSize<false>(at, scan.end)) return at + size;
    const auto ends_text = [&](const char* next) {
      return next == scan.end || (kLoneDigits && scan.KindAt(next) == Kind::kNumber);
    };
    const char* const body = *at == ' ' && !ends_text(at + 1) ? at + 1 : at;
    const Kind kind = scan.KindAt(body);
    if (kLoneDigits && kind == Kind::kNumber) return at + ReadChar(at).size;
    const char* const run_end = scan.SkipRun(body, kind);
    return kind != Kind::kSpace || ends_text(run_end) ? run_end : LeaveLastSpace(at, run_end);
  }

  static Starts PieceStarts(const Window& window, const char* text, const char* end) {
    const uint64_t number_runs = kLoneDigits ? 0 : window.number;
    const uint64_t runs =
        Window::RunStarts(window.letter) | Window::RunStarts(number_runs) | Window::RunStarts(window.other);
    uint64_t starts =
        (runs & ~(window.blank << 1)) | Window::RunStarts(window.space) | window.CharsBefore(runs, window.space);
    if (kLoneDigits) starts |= window.number & ~window.continuation;
    return {SplitContractions<false>(starts, window, text, end)};
  }
};

using Gpt2 = Gpt2Family<false>;
using DigitsThenGpt2 = Gpt2Family<true>;

}  // namespace tokenduct::tokenizer
