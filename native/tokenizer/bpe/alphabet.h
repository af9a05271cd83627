#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "tokenizer/json/value.h"
#include "tokenizer/unicode/utf8.h"
#include "tokenizer/vocabulary.h"

namespace tokenduct::tokenizer {

// SentencePiece vocabularies write a space as U+2581. Text reaches the model with plain spaces in place of both.
inline constexpr std::string_view kSpaceMarker = "\xe2\x96\x81";

// What a vocabulary's tokens are made of.
enum class Unit { kByte, kCharacter };

// The byte that a token such as "<0x0A>" stands for.
std::optional<uint8_t> FallbackByteOf(std::string_view token);

void AppendWithoutMarkers(std::string_view token, std::string_view replacement, std::string& out);

// The symbols that merging starts from.
class Alphabet {
 public:
  Alphabet(Unit unit, const JsonObject& model, const Vocabulary& vocabulary);

  Unit unit() const { return unit_; }
  // The symbol of a byte that is not part of a larger one.
  uint32_t IdOfByte(uint8_t byte) const { return byte_ids_[byte]; }
  // kNoId where every character can be spelled.
  uint32_t unknown_id() const { return unknown_id_; }
  // Whether a character with this byte may be dropped, or join a run that gives one unknown token.
  bool MayLose(uint8_t byte) const { return byte_ids_[byte] == kNoId && OccursInUtf8(byte); }

  // Writes at most one id for each byte, and returns their count.
  uint32_t Spell(std::string_view piece, uint32_t* ids) const {
    return unit_ == Unit::kByte ? SpellBytes(piece, ids) : SpellCharacters(piece, ids);
  }

 private:
  void ReadBytes(const JsonObject& model);
  void ReadCharacters(const JsonObject& model);
  uint32_t SpellBytes(std::string_view piece, uint32_t* ids) const;
  uint32_t SpellCharacters(std::string_view piece, uint32_t* ids) const;

  Unit unit_;
  const Vocabulary& vocabulary_;
  std::array<uint32_t, 256> byte_ids_;
  // By code point, for the first plane.
  std::vector<uint32_t> character_ids_;
  uint32_t unknown_id_ = kNoId;
  bool fuses_unknown_ = false;
};

}  // namespace tokenduct::tokenizer
