#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string_view>

#include "tokenizer/buffer.h"
#include "tokenizer/hash.h"
#include "tokenizer/table-memory.h"

namespace tokenduct::tokenizer {

// The ids of pieces that one thread has met, in a fixed amount of memory. A piece can live only in the two entries of
// one cache line, so text that is made to collide costs a merge and never a search.
class PieceCache {
 public:
  static constexpr uint32_t kMaxPieceSize = 255;
  static constexpr uint32_t kMaxKeyBytes = 15;

  // The top byte is the piece's size. Below it lies the piece itself or, if that is too long, its hash.
  struct Key {
    uint64_t low, high;
  };

  // Reads 16 bytes at `piece`, whatever its size.
  static Key KeyOf(const char* piece, uint32_t size) {
    if (size > kMaxKeyBytes) [[unlikely]] {
      return size > kMaxPieceSize ? kNeverHeld : Key{HashBytes({piece, size}), uint64_t{size} << 56};
    }
    const Key& mask = kKeyMasks[size];
    return {LoadWord(piece) & mask.low, (LoadWord(piece + 8) & mask.high) | uint64_t{size} << 56};
  }

  static uint32_t LineOf(Key key) {
    return static_cast<uint32_t>((key.low * kMixA + key.high * kMixB) >> (64 - kLineBits));
  }

  void PrefetchLine(uint32_t line) const { Prefetch(&storage_->lines[line]); }

  // Both write the piece's ids and return their end, or else null. This finds the pieces that lie wholly in their
  // entry, which are nearly all. It may write four ids too many.
  uint32_t* FindInline(Key key, uint32_t line, uint32_t* out) const {
    const Entry& entry = EntryFor(key, line);
    const uint32_t last = entry.words[3], count = last >> kCountShift;
    if (entry.Differs(key) || count == kSpilled) [[unlikely]] {
      return nullptr;
    }
    std::memcpy(out, entry.words, sizeof entry.words);
    out[3] = last & ((1u << kCountShift) - 1);
    return out + count;
  }
  // For a piece that FindInline() did not find.
  uint32_t* FindSpilled(Key key, uint32_t line, std::string_view piece, uint32_t* out) const;

  // Reads 16 bytes at both arguments, whatever their sizes.
  void Insert(std::string_view piece, std::span<const uint32_t> ids);

 private:
  static_assert(std::endian::native == std::endian::little, "keys mask the low bytes of a word");

  // No piece has size 0, and an empty entry is all zeros.
  static constexpr Key kNeverHeld = {1, 0};
  static constexpr int kLineBits = 17;
  static constexpr size_t kSpillWords = 1 << 20;
  static constexpr int kCountShift = 24;
  static constexpr uint32_t kSpilled = 0xff;

  static constexpr auto kKeyMasks = [] {
    std::array<Key, kMaxKeyBytes + 1> masks{};
    for (size_t size = 1; size < masks.size(); ++size) {
      masks[size] = masks[size - 1];
      (size <= 8 ? masks[size].low : masks[size].high) |= uint64_t{0xff} << 8 * ((size - 1) % 8);
    }
    return masks;
  }();

  struct Entry {
    Key key;
    // Up to four ids, with their count in the top byte of the last. When that count is kSpilled, the first two words
    // are the ids' offset in the spill area and their count; a piece too long for its key follows them there.
    uint32_t words[4];

    bool Differs(Key other) const { return ((key.low ^ other.low) | (key.high ^ other.high)) != 0; }
  };

  struct alignas(64) Line {
    Entry entries[2];
  };

  struct Storage {
    Line lines[size_t{1} << kLineBits];
    uint32_t spill[kSpillWords];
  };

  // The entry that holds the key, if either does.
  const Entry& EntryFor(Key key, uint32_t line) const {
    const Entry* const entries = storage_->lines[line].entries;
    return entries[entries[0].Differs(key)];
  }

  void DropSpilled();

  TableMemory memory_{sizeof(Storage)};
  Storage* storage_ = memory_.Take<Storage>(1).data();
  size_t spill_used_ = 0;
};

}  // namespace tokenduct::tokenizer
