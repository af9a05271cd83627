// BPE for pieces of up to 64 symbols, many at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "tokenizer/bpe/bpe-model.h"

namespace tokenduct::tokenizer {

inline constexpr uint32_t kMaxShortPiece = 64;

struct MergeJob {
  std::string_view piece;
  // The piece's first symbols, which merging replaces with its ids.
  uint32_t* ids;
  uint32_t id_count;
};

// Most pieces are narrow, and the search for the lowest rank costs by width.
inline constexpr uint32_t kNarrowPiece = 16;

// The narrow jobs are kept together, so that the branch on a job's width is predictable.
struct ShortJobs {
  std::vector<MergeJob*> all;
  size_t narrow_count = 0;

  void Add(MergeJob& job) {
    all.push_back(&job);
    if (job.id_count <= kNarrowPiece) std::swap(all[narrow_count++], all.back());
  }

  void Clear() {
    all.clear();
    narrow_count = 0;
  }
};

// One piece, part way through its merges.
template <typename Simd>
class ShortMerge {
 public:
  void Start(const BpeModel& model, MergeJob& job) {
    job_ = &job;
    is_narrow_ = job.id_count <= kNarrowPiece;
    std::fill_n(candidates_, kNarrowPiece, kNoCandidate);
    if (!is_narrow_) std::fill_n(candidates_ + kNarrowPiece, kMaxShortPiece - kNarrowPiece, kNoCandidate);
    model.RankPairs(job.piece, {job.ids, job.id_count},
                    [this](uint32_t at, uint32_t rank) { candidates_[at] = CandidateOf(rank, at); });
    live_ = ~uint64_t{0} >> (64 - job.id_count);
  }

  // Returns whether there is a merge left to make.
  bool Choose(const MergeTable& merges) {
    chosen_ = is_narrow_ ? Simd::template Lowest<kNarrowPiece>(candidates_)
                         : Simd::template Lowest<kMaxShortPiece>(candidates_);
    merges.PrefetchMergedId(chosen_ / kMaxShortPiece);
    return chosen_ < kNoCandidate;
  }

  // Makes the chosen merge. An absent neighbour is looked up like any other and then ignored, to spare a branch.
  void Apply(const MergeTable& merges) {
    uint32_t* const ids = job_->ids;
    const uint32_t at = chosen_ % kMaxShortPiece;
    const uint32_t merged = merges.MergedId(chosen_ / kMaxShortPiece);
    const uint64_t self = uint64_t{1} << at;
    const uint64_t before = live_ & (self - 1);
    const uint64_t from_partner = live_ ^ before ^ self;
    const uint64_t after = from_partner & (from_partner - 1);
    live_ = before | self | after;

    previous_ = static_cast<uint32_t>(63 - std::countl_zero(before | self * (before == 0)));
    const auto next = static_cast<uint32_t>(std::countr_zero(after | self * (after == 0)));
    left_key_ = merges.Announce(ids[previous_], merged);
    right_key_ = merges.Announce(merged, ids[next]);
    is_last_ = after == 0;
    ids[at] = merged;
    candidates_[std::countr_zero(from_partner)] = kNoCandidate;
  }

  void ProbeNewPairs(const MergeTable& merges) {
    left_ = merges.StartProbe(left_key_);
    right_ = merges.StartProbe(right_key_);
  }

  // Ranks the two pairs that the last merge made.
  void RankNewPairs() {
    const uint32_t at = chosen_ % kMaxShortPiece;
    // With no symbol before, `previous_` is `at`, and the second store undoes the first.
    candidates_[previous_] = CandidateOf(left_.Rank(), previous_);
    candidates_[at] = CandidateOf(right_.Rank() | kNoRank * is_last_, at);
  }

  void Finish() {
    uint32_t* const ids = job_->ids;
    uint32_t count = 0;
    for (uint64_t rest = live_; rest != 0; rest &= rest - 1) ids[count++] = ids[std::countr_zero(rest)];
    job_->id_count = count;
  }

 private:
  // The lowest candidate is the lowest rank and, among equals, the leftmost.
  static constexpr uint32_t CandidateOf(uint32_t rank, uint32_t at) { return rank * kMaxShortPiece + at; }
  static constexpr uint32_t kNoCandidate = kNoRank * kMaxShortPiece;

  alignas(32) uint32_t candidates_[kMaxShortPiece];
  // Bit i is set while a symbol starts at position i.
  uint64_t live_;
  MergeJob* job_;
  bool is_narrow_;
  uint32_t chosen_;
  // From Apply() to RankNewPairs().
  uint64_t left_key_, right_key_;
  MergeTable::Probe left_, right_;
  uint32_t previous_;
  bool is_last_;
};

// Each merge waits on table look-ups that depend on the merge before. So the pieces take turns, one merge each, and
// the CPU overlaps their waits.
template <typename Simd>
void MergeShort(const BpeModel& model, const ShortJobs& short_jobs) {
  const std::span<MergeJob* const> jobs = short_jobs.all;
  constexpr size_t kGroupSize = 48;
  ShortMerge<Simd> group[kGroupSize];
  ShortMerge<Simd>* active[kGroupSize];
  for (size_t first = 0; first < jobs.size(); first += kGroupSize) {
    const size_t size = std::min(kGroupSize, jobs.size() - first);
    for (size_t i = 0; i < size; ++i) {
      group[i].Start(model, *jobs[first + i]);
      active[i] = &group[i];
    }
    for (size_t count = size; count > 0;) {
      const size_t before = std::exchange(count, 0);
      for (size_t i = 0; i < before; ++i) {
        active[count] = active[i];
        count += active[i]->Choose(model.merges());
      }
      for (size_t i = 0; i < count; ++i) active[i]->Apply(model.merges());
      for (size_t i = 0; i < count; ++i) active[i]->ProbeNewPairs(model.merges());
      for (size_t i = 0; i < count; ++i) active[i]->RankNewPairs();
    }
    for (size_t i = 0; i < size; ++i) group[i].Finish();
  }
}

}  // namespace tokenduct::tokenizer
