// What ChoiceText must show, stated without regard to cost: every answer comes from all the bytes so far.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tokenizer/unicode/utf8.h"

namespace tokenduct::test {

inline bool IsValid(std::string_view bytes) { return tokenizer::ValidPrefixSize(bytes) == bytes.size(); }

// The tokenizer's repair shares no code with the stream's.
inline std::string Decoded(std::string_view bytes) {
  tokenizer::Buffer<char> text;
  tokenizer::AppendRepaired(bytes, text);
  return std::string(tokenizer::TextOf(text));
}

// The end of `bytes` that more bytes could make into a character.
inline std::string Unfinished(std::string_view bytes) {
  for (size_t size = 1; size <= std::min<size_t>(3, bytes.size()); ++size) {
    const std::string tail(bytes.substr(bytes.size() - size));
    if (static_cast<uint8_t>(tail[0]) < 0xc0) continue;
    for (const char* rest : {"\x80", "\x80\x80", "\xa0\x80", "\x80\x80\x80", "\x90\x80\x80"}) {
      if (IsValid(tail + rest)) return tail;
    }
    break;
  }
  return "";
}

struct PlainChoice {
  std::vector<std::string> stops;
  bool include_stop = false;
  uint32_t min_tokens = 0;
  std::string inherited;

  std::string bytes, text, stop;
  uint32_t tokens = 0;
  bool ended = false;

  void Add(std::string_view token) {
    const size_t from = text.size();
    bytes.append(token);
    const std::string all = AllBytes();
    text = Decoded(all.substr(0, all.size() - Unfinished(all).size()));
    if (++tokens <= min_tokens) return;
    for (size_t end = from + 1; end <= text.size(); ++end) {
      for (const std::string& candidate : stops) {
        if (candidate.size() > stop.size() && std::string_view(text).substr(0, end).ends_with(candidate))
          stop = candidate;
      }
      if (stop.empty()) continue;
      text.resize(include_stop ? end : end - stop.size());
      ended = true;
      return;
    }
  }

  void Finish() {
    text = Decoded(AllBytes());
    ended = true;
  }

  // All but the longest end of the text that could still grow into a stop.
  std::string Shown() const {
    size_t held = 0;
    for (const std::string_view candidate : stops) {
      for (size_t size = held + 1; size < candidate.size(); ++size) {
        if (text.ends_with(candidate.substr(0, size))) held = size;
      }
    }
    return ended || include_stop ? text : text.substr(0, text.size() - held);
  }

 private:
  // The prompt's unfinished character counts only if the first byte goes on with it.
  std::string AllBytes() const {
    if (bytes.empty()) return "";
    const std::string joined = inherited + bytes[0];
    return IsValid(joined) || Unfinished(joined) == joined ? inherited + bytes : bytes;
  }
};

}  // namespace tokenduct::test
