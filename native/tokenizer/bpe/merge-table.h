#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tokenizer/hash.h"
#include "tokenizer/table-memory.h"
#include "tokenizer/vocabulary.h"

namespace tokenduct::tokenizer {

inline constexpr int kRankBits = 64 - 2 * kIdBits;
// Above every real rank, so that the search for the lowest needs no special case.
inline constexpr uint32_t kNoRank = (1u << kRankBits) - 1;

struct Merge {
  uint32_t left, right, merged;
};

// The rank of each pair of ids that merges. Half of all look-ups find nothing, in no order that a CPU could predict,
// so this is a perfect hash: one slot to inspect and no branch. A slot is the pair and its rank in one word.
class MergeTable {
 public:
  // A merge's rank is its position. Of two merges of one pair, the later counts.
  explicit MergeTable(const std::vector<Merge>& merges);

  // A look-up whose slot is on its way from memory.
  struct Probe {
    const uint64_t* slot;
    uint64_t key_bits;

    // With another pair in the slot, the difference has high bits and so exceeds every rank.
    uint32_t Rank() const { return static_cast<uint32_t>(std::min<uint64_t>(*slot ^ key_bits, kNoRank)); }
  };

  // A look-up reads a bucket and then a slot. This asks for the first, and gives the key for StartProbe().
  uint64_t Announce(uint32_t left, uint32_t right) const {
    const uint64_t key = KeyOf(left, right);
    Prefetch(&buckets_[BucketOf(key * multiplier_)]);
    return key;
  }

  Probe StartProbe(uint64_t key) const {
    const uint64_t hash = key * multiplier_;
    const Bucket bucket = buckets_[BucketOf(hash)];
    // A pair that the filter refuses is in no slot, so any slot will do, and the first is always in the CPU's cache.
    const size_t passes = bucket.filter >> FilterBitOf(hash) & 1;
    const uint64_t* const slot = &slots_[SlotOf(hash, bucket.pilot) & (0 - passes)];
    Prefetch(slot);
    return {slot, key << kRankBits};
  }

  uint32_t Rank(uint32_t left, uint32_t right) const { return StartProbe(KeyOf(left, right)).Rank(); }
  uint32_t MergedId(uint32_t rank) const { return merged_ids_[rank]; }
  void PrefetchMergedId(uint32_t rank) const {
    Prefetch(merged_ids_.data() + std::min<size_t>(rank, merged_ids_.size()));
  }
  // Whether some merge makes this id.
  bool Yields(uint32_t id) const { return id < is_merged_.size() && is_merged_[id]; }

 private:
  struct Bucket {
    // Steers all the bucket's pairs to free slots.
    uint16_t pilot;
    // One bit for each of its pairs.
    uint16_t filter;
  };

  static uint32_t FilterBitOf(uint64_t hash) { return hash >> 36 & 15; }
  static uint64_t KeyOf(uint32_t left, uint32_t right) { return uint64_t{left} << kIdBits | right; }
  size_t BucketOf(uint64_t hash) const { return hash >> bucket_shift_; }
  size_t SlotOf(uint64_t hash, uint16_t pilot) const {
    return ((hash ^ pilot * kMixA) * kMixB >> 32) * slot_count_ >> 32;
  }

  bool TryToPlace(const std::vector<Merge>& merges);

  uint64_t multiplier_ = kMixA;
  uint64_t slot_count_;
  uint64_t bucket_shift_;
  TableMemory memory_;
  std::span<Bucket> buckets_;
  std::span<uint64_t> slots_;
  std::span<uint32_t> merged_ids_;
  std::vector<bool> is_merged_;
};

}  // namespace tokenduct::tokenizer
