#include "tokenizer/bpe/piece-cache.h"

#include <algorithm>

namespace tokenduct::tokenizer {

uint32_t* PieceCache::FindSpilled(Key key, uint32_t line, std::string_view piece, uint32_t* out) const {
  const Entry& entry = EntryFor(key, line);
  if (entry.Differs(key)) return nullptr;
  const uint32_t* const ids = storage_->spill + entry.words[0];
  const uint32_t count = entry.words[1];
  if (piece.size() > kMaxKeyBytes && std::memcmp(ids + count, piece.data(), piece.size()) != 0) return nullptr;
  return std::copy_n(ids, count, out);
}

void PieceCache::Insert(std::string_view piece, std::span<const uint32_t> ids) {
  if (piece.size() > kMaxPieceSize) return;
  const auto count = static_cast<uint32_t>(ids.size());
  Entry entry{KeyOf(piece.data(), static_cast<uint32_t>(piece.size())), {}};
  const bool is_hashed = piece.size() > kMaxKeyBytes;
  if (is_hashed || count > std::size(entry.words)) {
    const size_t words = count + (is_hashed ? (piece.size() + 3) / 4 : 0);
    if (spill_used_ + words > kSpillWords) DropSpilled();
    uint32_t* const ids_end = std::ranges::copy(ids, storage_->spill + spill_used_).out;
    if (is_hashed) std::memcpy(ids_end, piece.data(), piece.size());
    entry.words[0] = static_cast<uint32_t>(spill_used_);
    entry.words[1] = count;
    entry.words[3] = kSpilled << kCountShift;
    spill_used_ += words;
  } else {
    std::memcpy(entry.words, ids.data(), sizeof entry.words);
    entry.words[3] = (entry.words[3] & ((1u << kCountShift) - 1)) | count << kCountShift;
  }

  // The newer entry comes first, and the older one of a full line is lost.
  Entry* const entries = storage_->lines[LineOf(entry.key)].entries;
  if (entries[0].Differs(entry.key)) entries[1] = entries[0];
  entries[0] = entry;
}

void PieceCache::DropSpilled() {
  for (Line& line : storage_->lines) {
    for (Entry& entry : line.entries) {
      if (entry.words[3] >> kCountShift == kSpilled) entry = {};
    }
  }
  spill_used_ = 0;
}

}  // namespace tokenduct::tokenizer
