#pragma once

#include <string_view>

#include "tokenizer/split/scanner.h"

namespace tokenduct::tokenizer {

struct Qwen2 {
  static constexpr std::string_view kRegex =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

  static Kind KindOf(CharInfo info) {
    if (info.is_letter()) return Kind::kLetter;
    return info.is_number() ? Kind::kNumber : info.is_space() ? Kind::kSpace : Kind::kOther;
  }

  static const char* PieceEnd(const char* at, const Scanner<Qwen2>& scan) {
    if (const uint32_t size = ContractionSize<true>(at, scan.end)) return at + size;
    const Kind kind = scan.KindAt(at);
    const char* next = at + ReadChar(at).size;
    if (kind == Kind::kNumber) return next;
    if (kind == Kind::kLetter || (!IsNewline(*at) && scan.Has(next, Kind::kLetter))) {
      return scan.SkipRun(next, Kind::kLetter);
    }
    if (kind == Kind::kOther || (*at == ' ' && scan.Has(next, Kind::kOther))) {
      next = scan.SkipRun(next, Kind::kOther);
      while (next < scan.end && IsNewline(*next)) ++next;
      return next;
    }
    const char* const run_end = scan.SkipRun(next, Kind::kSpace);
    for (const char* line_end = run_end; line_end > at; --line_end) {
      if (IsNewline(line_end[-1])) return line_end;
    }
    return run_end == scan.end ? run_end : scan.LeaveLastSpace(at, run_end);
  }

  static uint64_t PieceStarts(const Window& window, const char* text, const char* end) {
    const uint64_t inline_space = window.space & ~window.newline;
    const uint64_t others = Window::RunStarts(window.other) & ~(window.blank << 1);
    // A word takes the character before it, if that is a space or would have opened a piece of punctuation.
    const uint64_t words = Window::RunStarts(window.letter) & ~(inline_space << 1) & ~window.NextChars(others);
    const uint64_t numbers = window.number & ~window.continuation;

    // Punctuation takes the newlines after it. Other space is cut after its last newline, and before its last
    // character.
    const uint64_t free_space = window.space & ~Window::RunsFrom(window.other << 1, window.newline);
    const uint64_t before_newline = Window::RunsUpTo(window.newline >> 1, inline_space);
    const uint64_t indents = inline_space & (window.newline << 1) & ~before_newline;
    const uint64_t last_spaces = window.SpacesBefore(window.letter | window.number | window.other) & inline_space;

    const uint64_t starts = others | words | numbers | Window::RunStarts(free_space) | indents | last_spaces;
    return SplitContractions<true>(starts, window, text, end);
  }
};

}  // namespace tokenduct::tokenizer
