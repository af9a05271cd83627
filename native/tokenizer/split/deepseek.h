#pragma once

#include "tokenizer/split/clauses.h"

namespace tokenduct::tokenizer {

// Three splits in one pass. The first cuts out \p{N}{1,3}, and the second the runs of Han and kana. The third sees the
// text end at each of those cuts. With A for ASCII punctuation, it is
//
// A[A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+
//
// That leaves stray characters unmatched, unless they open a word, and each unmatched stretch is a piece too.
struct DeepSeek {
  static constexpr KindTable kKinds{{.mark = Kind::kLetter, .unclassed = Kind::kStray}};

  static Kind KindOf(char32_t code, CharInfo info) {
    const Kind kind = kKinds[info];
    const bool is_cjk = (code >= 0x4e00 && code <= 0x9fa5) || (code >= 0x3040 && code <= 0x30ff);
    if (!is_cjk) return kind;
    return kind == Kind::kLetter ? Kind::kCjkLetter : kind == Kind::kOther ? Kind::kCjkOther : Kind::kCjkStray;
  }

  static const char* PieceEnd(const char* at, const Scanner<DeepSeek>& scan) {
    const Kind kind = scan.KindAt(at);
    const char* next = at + ReadChar(at).size;
    switch (kind) {
      case Kind::kNumber:
        return Digits<3>::End(at, scan);
      case Kind::kStray:
        return StrayEnd(at, kind, Kind::kLetter, scan);
      case Kind::kCjkStray:
        return StrayEnd(at, kind, Kind::kCjkLetter, scan);
      case Kind::kSpace:
        return SpaceEnd(at, next, scan);
      case Kind::kOther:
        if (ByteAt(at) >= 0x80 || !HasAsciiLetter(next, scan.end)) return scan.SkipNewlines(scan.SkipRun(next, kind));
        while (HasAsciiLetter(next, scan.end)) ++next;
        return next;
      default:
        return scan.SkipRun(next, kind);
    }
  }

  static Starts PieceStarts(const Window& window, const char*, const char*) {
    const uint64_t signs = window.other & ~window.stray;
    const uint64_t punctuation = Window::RunStarts(signs) & ~(window.blank << 1);
    const uint64_t ascii_words =
        Window::RunsFrom((punctuation & ~window.non_ascii) << 1, window.letter & ~window.non_ascii);
    const uint64_t prefixes = (window.space & ~window.newline) | window.stray;
    const uint64_t words = Window::RunStarts(window.letter & ~ascii_words) & ~(prefixes << 1);
    const uint64_t strays = Window::RunStarts(window.stray) | window.CharsBefore(window.letter, window.stray);
    const uint64_t tails = Window::RunsFrom(signs << 1, window.newline);
    return {punctuation | words | strays | Window::RunStarts(window.cjk_letter) | Digits<3>::Starts(window) |
                Spaces::Starts(window, tails, window.letter | window.other),
            Window::Below(window.cjk_sign)};
  }

 private:
  static bool HasAsciiLetter(const char* at, const char* end) {
    return at < end && (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
  }

  static const char* StrayEnd(const char* at, Kind stray, Kind letter, const Scanner<DeepSeek>& scan) {
    const char* const run_end = scan.SkipRun(at, stray);
    if (!scan.Has(run_end, letter)) return run_end;
    const char* const last = run_end - ReadCharBefore(run_end).size;
    return last == at ? scan.SkipRun(run_end, letter) : last;
  }

  static const char* SpaceEnd(const char* at, const char* next, const Scanner<DeepSeek>& scan) {
    if (!IsNewline(*at) && scan.Has(next, Kind::kLetter)) return scan.SkipRun(next, Kind::kLetter);
    if (*at == ' ' && scan.Has(next, Kind::kOther)) return scan.SkipNewlines(scan.SkipRun(next, Kind::kOther));
    const char* const run_end = scan.SkipRun(next, Kind::kSpace);
    return Spaces::End(at, run_end, run_end == scan.end || IsCutOut(scan.KindAt(run_end)));
  }

  static bool IsCutOut(Kind kind) { return kind == Kind::kNumber || kind >= Kind::kCjkLetter; }
};

}  // namespace tokenduct::tokenizer
