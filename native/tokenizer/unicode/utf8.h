#pragma once

#include <cstdint>
#include <string_view>

#include "tokenizer/buffer.h"

namespace tokenduct::tokenizer {

inline constexpr char32_t kReplacementCharacter = 0xfffd;

struct Char {
  char32_t code;
  uint32_t size;
};

inline bool OccursInUtf8(uint8_t byte) { return byte < 0xc0 || (byte >= 0xc2 && byte <= 0xf4); }
inline bool IsContinuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }

// `at` must be the first byte of a valid character.
inline Char ReadChar(const char* at) {
  const char32_t lead = ByteAt(at);
  const auto tail = [at](int index) { return char32_t{ByteAt(at + index)} & 0x3f; };
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xe0) return {(lead & 0x1f) << 6 | tail(1), 2};
  if (lead < 0xf0) return {(lead & 0x0f) << 12 | tail(1) << 6 | tail(2), 3};
  return {(lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4};
}

// The character that ends at `end`.
inline Char ReadCharBefore(const char* end) {
  do --end;
  while (IsContinuation(ByteAt(end)));
  return ReadChar(end);
}

// Returns the end of what it wrote, which is four bytes at most.
inline char* WriteChar(char32_t code, char* out) {
  const auto put = [&out](char32_t byte) { *out++ = static_cast<char>(byte); };
  if (code < 0x80) {
    put(code);
    return out;
  }
  if (code < 0x800) {
    put(0xc0 | code >> 6);
  } else {
    if (code < 0x10000) {
      put(0xe0 | code >> 12);
    } else {
      put(0xf0 | code >> 18);
      put(0x80 | (code >> 12 & 0x3f));
    }
    put(0x80 | (code >> 6 & 0x3f));
  }
  put(0x80 | (code & 0x3f));
  return out;
}

// The first byte that is not ASCII, or `end`.
inline const char* SkipAscii(const char* at, const char* end) {
  while (end - at >= 16 && ((LoadWord(at) | LoadWord(at + 8)) & 0x8080808080808080) == 0) at += 16;
  while (at < end && ByteAt(at) < 0x80) ++at;
  return at;
}

inline bool IsHighSurrogate(char32_t unit) { return (unit & 0xfc00) == 0xd800; }
inline bool IsLowSurrogate(char32_t unit) { return (unit & 0xfc00) == 0xdc00; }
inline char32_t JoinSurrogates(char32_t high, char32_t low) { return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)); }

// How many leading bytes are valid UTF-8.
size_t ValidPrefixSize(std::string_view bytes);

// Appends the bytes, with U+FFFD wherever TextDecoder would give one.
void AppendRepaired(std::string_view bytes, Buffer<char>& out);

// Appends the bytes as UTF-16, with U+FFFD wherever TextDecoder would give one.
void AppendUtf16(std::string_view bytes, Buffer<char16_t>& out);

// Appends the text as UTF-8, with U+FFFD for each lone surrogate.
void AppendTranscoded(std::u16string_view text, Buffer<char>& out);

}  // namespace tokenduct::tokenizer
