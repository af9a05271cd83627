#include "tokenizer/unicode/utf8.h"

namespace tokenduct::tokenizer {
namespace {

struct Sequence {
  size_t size;
  bool valid;
};

// Measures one character that is not ASCII, or else the longest start of one, which stands for one U+FFFD.
Sequence MeasureSequence(const char* at, const char* end) {
  const uint8_t lead = ByteAt(at);
  if (lead < 0xc2 || lead > 0xf4) return {1, false};
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and code points past U+10FFFF.
  uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xbf) {
    if (at + i == end || ByteAt(at + i) < low || ByteAt(at + i) > high) return {i, false};
  }
  return {size, true};
}

constexpr ptrdiff_t kBlockUnits = 16;

// Fixed-size loops over local copies, which every compiler turns into a few vector instructions.
bool NarrowIfAscii(const char16_t* block, char* out) {
  uint64_t words[kBlockUnits / 4];
  std::memcpy(words, block, sizeof words);
  if ((words[0] | words[1] | words[2] | words[3]) & 0xff80ff80ff80ff80) return false;
  char narrow[kBlockUnits];
  for (ptrdiff_t i = 0; i < kBlockUnits; ++i) narrow[i] = static_cast<char>(block[i]);
  std::memcpy(out, narrow, sizeof narrow);
  return true;
}

}  // namespace

size_t ValidPrefixSize(std::string_view bytes) {
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  while (at < end) {
    if (ByteAt(at) < 0x80) {
      at = SkipAscii(at, end);
      continue;
    }
    const Sequence sequence = MeasureSequence(at, end);
    if (!sequence.valid) break;
    at += sequence.size;
  }
  return static_cast<size_t>(at - bytes.data());
}

void AppendRepaired(std::string_view bytes, Buffer<char>& out) {
  while (true) {
    const size_t valid = ValidPrefixSize(bytes);
    out.Append(bytes.substr(0, valid));
    if (valid == bytes.size()) return;
    out.EndAt(WriteChar(kReplacementCharacter, out.Reserve(3)));
    bytes.remove_prefix(valid + MeasureSequence(bytes.data() + valid, bytes.data() + bytes.size()).size);
  }
}

void AppendUtf16(std::string_view bytes, Buffer<char16_t>& buffer) {
  char16_t* out = buffer.Reserve(bytes.size());
  const char* const end = bytes.data() + bytes.size();
  for (const char* at = bytes.data(); at < end;) {
    if (ByteAt(at) < 0x80) {
      const bool is_block = end - at >= 8 && (LoadWord(at) & 0x8080808080808080) == 0;
      const uint64_t word = is_block ? LoadWord(at) : ByteAt(at);
      for (int i = 0; i < 8; ++i) out[i] = static_cast<uint8_t>(word >> 8 * i);
      at += is_block ? 8 : 1;
      out += is_block ? 8 : 1;
      continue;
    }
    const Sequence sequence = MeasureSequence(at, end);
    const char32_t code = sequence.valid ? ReadChar(at).code : kReplacementCharacter;
    at += sequence.size;
    if (code >= 0x10000) *out++ = static_cast<char16_t>(0xd7c0 + (code >> 10));
    *out++ = static_cast<char16_t>(code >= 0x10000 ? 0xdc00 | (code & 0x3ff) : code);
  }
  buffer.EndAt(out);
}

void AppendTranscoded(std::u16string_view text, Buffer<char>& buffer) {
  char* out = buffer.Reserve(3 * text.size());
  const char16_t* at = text.data();
  const char16_t* const end = at + text.size();
  while (at < end) {
    if (end - at >= kBlockUnits && NarrowIfAscii(at, out)) {
      at += kBlockUnits;
      out += kBlockUnits;
      continue;
    }
    for (const char16_t* const block_end = at + std::min(kBlockUnits, end - at); at < block_end;) {
      char32_t code = *at++;
      if (code < 0x800) {
        // Alphabets mix one-byte and two-byte characters too finely for a branch to be predicted.
        const char32_t wide = code >= 0x80;
        out[0] = static_cast<char>(code ^ ((code ^ (0xc0 | code >> 6)) & (0 - wide)));
        out[1] = static_cast<char>(0x80 | (code & 0x3f));
        out += 1 + wide;
        continue;
      }
      if ((code & 0xf800) == 0xd800) [[unlikely]] {
        const bool paired = IsHighSurrogate(code) && at < end && IsLowSurrogate(*at);
        code = paired ? JoinSurrogates(code, *at++) : kReplacementCharacter;
      }
      out = WriteChar(code, out);
    }
  }
  buffer.EndAt(out);
}

}  // namespace tokenduct::tokenizer
