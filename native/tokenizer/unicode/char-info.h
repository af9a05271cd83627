// What the reference library believes about each code point.
#pragma once

#include <cstdint>

namespace tokenduct::tokenizer {

// The classes that split patterns tell apart. kUpper includes title case.
enum class CharClass : uint8_t { kOther, kUpper, kLower, kCaseless, kMark, kNumber, kPunctuation, kSymbol, kSpace };

struct CharInfo {
  uint8_t bits;

  CharClass char_class() const { return static_cast<CharClass>(bits & 0xf); }
  bool is_letter() const { return char_class() >= CharClass::kUpper && char_class() <= CharClass::kCaseless; }
  bool is_number() const { return char_class() == CharClass::kNumber; }
  bool is_space() const { return char_class() == CharClass::kSpace; }
  // Rust's char::is_numeric, which the Digits pre-tokenizer uses. It may know more characters than \p{N}.
  bool is_numeric() const { return bits & 0x10; }
  // \w, as an added token's `single_word` means it.
  bool is_word() const { return bits & 0x20; }
  // NFC replaces it, or may join it to what comes before.
  bool nfc_may_change() const { return bits & 0x40; }
  bool is_non_starter() const { return bits & 0x80; }
};

// Indexed by code point. Hot loops fetch this once.
const CharInfo* CharInfoTable();

}  // namespace tokenduct::tokenizer
