#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenduct::tokenizer {

// Reads JSON one value at a time, building nothing. Every fault throws Damaged, with the part's name and the offset.
class JsonReader {
 public:
  // `document` must be valid UTF-8. Reading starts at `offset`.
  JsonReader(std::string_view document, size_t offset, std::string part)
      : document_(document), at_(offset), part_(std::move(part)) {}

  size_t offset() const { return at_; }
  void MoveTo(size_t offset) { at_ = offset; }

  // The first character of the next value, or 0 at the end.
  char Peek();

  // The result lies in the document, or in `scratch` when the string has escapes.
  std::string_view String(std::string& scratch);
  uint32_t Uint32();
  // As it is written.
  std::string_view Number();
  bool Bool();
  void Skip();
  void Expect(char punctuation);
  void ExpectEnd();

  // `read_item()` must consume one value.
  template <typename ReadItem>
  void Items(ReadItem read_item) {
    Expect('[');
    if (Take(']')) return;
    do read_item();
    while (Take(','));
    Expect(']');
  }

  // `read_field(key)` must consume one value.
  template <typename ReadField>
  void Fields(ReadField read_field) {
    Expect('{');
    if (Take('}')) return;
    std::string scratch;
    do {
      const std::string_view key = String(scratch);
      Expect(':');
      read_field(key);
    } while (Take(','));
    Expect('}');
  }

  [[noreturn]] void Fail(std::string_view expected) const;

 private:
  bool Take(char punctuation);
  bool TakeWord(std::string_view word);
  void SkipNested(int depth);
  void SkipPlainCharacters();
  char32_t Escape();
  char32_t HexUnit();

  std::string_view document_;
  size_t at_;
  std::string part_;
};

}  // namespace tokenduct::tokenizer
