#include "tokenizer/json/reader.h"

#include <charconv>

#include "tokenizer/load-error.h"
#include "tokenizer/unicode/utf8.h"

namespace tokenduct::tokenizer {

char JsonReader::Peek() {
  for (; at_ < document_.size(); ++at_) {
    const char next = document_[at_];
    if (next != ' ' && next != '\n' && next != '\r' && next != '\t') return next;
  }
  return 0;
}

bool JsonReader::Take(char punctuation) {
  if (Peek() != punctuation) return false;
  ++at_;
  return true;
}

bool JsonReader::TakeWord(std::string_view word) {
  if (!document_.substr(at_).starts_with(word)) return false;
  at_ += word.size();
  return true;
}

void JsonReader::Expect(char punctuation) {
  if (!Take(punctuation)) Fail(std::string{'\'', punctuation, '\''});
}

void JsonReader::ExpectEnd() {
  Peek();
  if (at_ != document_.size()) Fail("the end of the file");
}

void JsonReader::Fail(std::string_view expected) const {
  const std::string where = at_ < document_.size() ? " at byte " : ", but the file ends at byte ";
  throw Damaged(part_, std::string("expected ").append(expected) + where + std::to_string(at_));
}

void JsonReader::SkipPlainCharacters() {
  size_t at = at_;
  while (at < document_.size() && document_[at] != '"' && document_[at] != '\\' && ByteAt(&document_[at]) >= ' ') ++at;
  at_ = at;
}

std::string_view JsonReader::String(std::string& scratch) {
  if (!Take('"')) Fail("a string");
  scratch.clear();
  while (true) {
    const size_t start = at_;
    SkipPlainCharacters();
    const std::string_view plain = document_.substr(start, at_ - start);
    if (TakeWord("\"")) return scratch.empty() ? plain : std::string_view(scratch.append(plain));
    if (!TakeWord("\\")) Fail("the end of a string");
    char escaped[4];
    scratch.append(plain).append(escaped, WriteChar(Escape(), escaped));
  }
}

char32_t JsonReader::Escape() {
  constexpr std::string_view kNames = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  if (!TakeWord("u")) {
    const size_t index = at_ < document_.size() ? kNames.find(document_[at_]) : kNames.npos;
    if (index == kNames.npos) Fail("an escape");
    ++at_;
    return ByteAt(&kMeanings[index]);
  }
  const char32_t unit = HexUnit();
  if (!IsHighSurrogate(unit) && !IsLowSurrogate(unit)) return unit;
  const char32_t low = IsHighSurrogate(unit) && TakeWord("\\u") ? HexUnit() : 0;
  if (!IsLowSurrogate(low)) Fail("a whole surrogate pair");
  return JoinSurrogates(unit, low);
}

char32_t JsonReader::HexUnit() {
  const std::string_view digits = document_.substr(at_, 4);
  uint32_t unit = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr - digits.data() != 4) {
    Fail("four hex digits");
  }
  at_ += 4;
  return unit;
}

uint32_t JsonReader::Uint32() {
  Peek();
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(document_.data() + at_, document_.data() + document_.size(), value);
  if (error != std::errc()) Fail("an integer from 0 to 4294967295");
  at_ = static_cast<size_t>(end - document_.data());
  return value;
}

std::string_view JsonReader::Number() {
  Peek();
  const size_t start = at_;
  const auto skip_digits = [this] {
    const size_t first = at_;
    while (at_ < document_.size() && document_[at_] >= '0' && document_[at_] <= '9') ++at_;
    if (at_ == first) Fail("a value");
  };
  TakeWord("-");
  skip_digits();
  if (TakeWord(".")) skip_digits();
  if (TakeWord("e") || TakeWord("E")) {
    if (!TakeWord("+")) TakeWord("-");
    skip_digits();
  }
  return document_.substr(start, at_ - start);
}

bool JsonReader::Bool() {
  Peek();
  if (TakeWord("true")) return true;
  if (!TakeWord("false")) Fail("true or false");
  return false;
}

void JsonReader::Skip() { SkipNested(0); }

void JsonReader::SkipNested(int depth) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) Fail("less nesting");
  switch (Peek()) {
    case '{':
      return Fields([&](std::string_view) { SkipNested(depth + 1); });
    case '[':
      return Items([&] { SkipNested(depth + 1); });
    case '"': {
      std::string scratch;
      String(scratch);
      return;
    }
    default:
      if (!TakeWord("null") && !TakeWord("true") && !TakeWord("false")) Number();
  }
}

}  // namespace tokenduct::tokenizer
