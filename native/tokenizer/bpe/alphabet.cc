#include "tokenizer/bpe/alphabet.h"

#include <charconv>
#include <utility>

#include "tokenizer/byte-level.h"
#include "tokenizer/load-error.h"

namespace tokenduct::tokenizer {
namespace {

constexpr char32_t kPlaneSize = 0x10000;

std::string FallbackToken(size_t byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'};
}

}  // namespace

std::optional<uint8_t> FallbackByteOf(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return {};
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return {};
  return byte;
}

void AppendWithoutMarkers(std::string_view token, std::string_view replacement, std::string& out) {
  for (size_t at; (at = token.find(kSpaceMarker)) != token.npos; token.remove_prefix(at + kSpaceMarker.size())) {
    out.append(token.substr(0, at)).append(replacement);
  }
  out.append(token);
}

Alphabet::Alphabet(Unit unit, const JsonObject& model, const Vocabulary& vocabulary)
    : unit_(unit), vocabulary_(vocabulary) {
  unit == Unit::kByte ? ReadBytes(model) : ReadCharacters(model);
}

void Alphabet::ReadBytes(const JsonObject& model) {
  const bool replaces_unknown = !model["unk_token"].IsNull() || model["byte_fallback"].Bool(false);
  for (size_t byte = 0; byte < 256; ++byte) {
    std::string token;
    AppendSpelling(std::string(1, static_cast<char>(byte)), token);
    byte_ids_[byte] = vocabulary_.Find(token);
    if (MayLose(static_cast<uint8_t>(byte)) && replaces_unknown) {
      throw Unsupported("unknown tokens in a byte-level vocabulary");
    }
  }
}

void Alphabet::ReadCharacters(const JsonObject& model) {
  character_ids_.assign(kPlaneSize, kNoId);
  for (uint32_t id = 0; id < vocabulary_.id_limit(); ++id) {
    const std::string_view token = vocabulary_.Token(id);
    if (token.empty()) continue;
    const Char first = ReadChar(token.data());
    if (first.size == token.size() && first.code < kPlaneSize) character_ids_[first.code] = id;
  }
  character_ids_[' '] = vocabulary_.Find(kSpaceMarker);
  if (character_ids_[' '] == kNoId) throw Unsupported("vocabularies without a space marker");

  const bool falls_back = model["byte_fallback"].Bool(false);
  bool has_unknown = false;
  for (size_t byte = 0; byte < 256; ++byte) {
    byte_ids_[byte] = byte < 0x80 ? character_ids_[byte] : kNoId;
    if (byte_ids_[byte] == kNoId && falls_back) byte_ids_[byte] = vocabulary_.Find(FallbackToken(byte));
    has_unknown |= MayLose(static_cast<uint8_t>(byte));
  }
  if (!has_unknown) return;
  if (model["unk_token"].IsNull()) throw Unsupported("vocabularies that drop unknown characters");
  unknown_id_ = vocabulary_.Find(model["unk_token"].String());
  if (unknown_id_ == kNoId) {
    throw Damaged(model["unk_token"].path(), Quoted(model["unk_token"].String()) + " is not in the vocabulary");
  }
  fuses_unknown_ = model["fuse_unk"].Bool(false);
}

uint32_t Alphabet::SpellBytes(std::string_view piece, uint32_t* ids) const {
  uint32_t count = 0;
  // The reference drops a byte that has no token, and lets its neighbours merge.
  for (const char& byte : piece) {
    const uint32_t id = byte_ids_[ByteAt(&byte)];
    ids[count] = id;
    count += id != kNoId;
  }
  return count;
}

uint32_t Alphabet::SpellCharacters(std::string_view piece, uint32_t* ids) const {
  uint32_t* out = ids;
  // As in the reference, an unknown token waits for the next known character, so fallback bytes overtake it.
  bool owes_unknown = false;
  for (size_t at = 0; at < piece.size();) {
    const Char next = ReadChar(&piece[at]);
    const std::string_view bytes(&piece[at], next.size);
    at += next.size;
    const uint32_t id = next.code < kPlaneSize ? character_ids_[next.code] : vocabulary_.Find(bytes);
    if (id != kNoId) [[likely]] {
      if (std::exchange(owes_unknown, false)) *out++ = unknown_id_;
      *out++ = id;
    } else if (std::ranges::none_of(bytes, [this](const char& byte) { return MayLose(ByteAt(&byte)); })) {
      for (const char& byte : bytes) *out++ = byte_ids_[ByteAt(&byte)];
    } else if (std::exchange(owes_unknown, true) && !fuses_unknown_) {
      *out++ = unknown_id_;
    }
  }
  if (owes_unknown) *out++ = unknown_id_;
  return static_cast<uint32_t>(out - ids);
}

}  // namespace tokenduct::tokenizer
