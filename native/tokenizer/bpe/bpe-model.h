#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/merge-table.h"
#include "tokenizer/json/value.h"
#include "tokenizer/unicode/utf8.h"
#include "tokenizer/vocabulary.h"

namespace tokenduct::tokenizer {

// The "model" of a byte-level tokenizer.json.
class BpeModel {
 public:
  explicit BpeModel(const JsonObject& model);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const MergeTable& merges() const { return merges_; }

  bool DropsByte(uint8_t byte) const { return byte_ids_[byte] == kNoId && OccursInUtf8(byte); }

  // With `ignore_merges`, a piece that is a token is that token, whatever merging would give. Otherwise kNoId.
  uint32_t WholePieceId(std::string_view piece) const { return ignore_merges_ ? FindBytes(piece) : kNoId; }

  // Writes the ids that merging starts from, at most one for each byte, and returns their count.
  // `on_pair(position, rank)` is told the rank of each id with the next.
  template <typename OnPair>
  uint32_t FirstSymbols(std::string_view piece, uint32_t* ids, OnPair on_pair) const {
    uint32_t count = 0;
    uint32_t previous = 0;
    for (const char& at : piece) {
      const uint8_t byte = ByteAt(&at);
      // The reference drops a byte that has no token, and lets its neighbours merge.
      if (byte_ids_[byte] == kNoId) [[unlikely]] {
        continue;
      }
      if (count > 0) on_pair(count - 1, byte_pair_ranks_[previous << 8 | byte]);
      ids[count++] = byte_ids_[byte];
      previous = byte;
    }
    return count;
  }

 private:
  uint32_t FindBytes(std::string_view bytes) const;

  bool ignore_merges_;
  Vocabulary vocabulary_;
  MergeTable merges_;
  std::array<uint32_t, 256> byte_ids_;
  std::vector<uint32_t> byte_pair_ranks_;
};

}  // namespace tokenduct::tokenizer
