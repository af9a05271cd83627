#include "tokenizer/bpe/long-merge.h"

namespace tokenduct::tokenizer {
namespace {

// A tournament over the pair at each position. Unlike a heap it holds no stale entries and takes no branch on a rank,
// and in a run of one character successive merges walk the same paths, which stay in the cache.
class Tournament {
 public:
  // `nodes` has room for 2 * size. The leaves are its upper half, and node 1 is the root.
  Tournament(uint64_t* nodes, size_t size) : nodes_(nodes), size_(size) { std::fill_n(nodes + size, size, kNoEntry); }

  void Seed(uint32_t at, uint32_t rank) { nodes_[size_ + at] = EntryOf(rank, at); }

  void Play() {
    for (size_t node = size_ - 1; node > 0; --node) nodes_[node] = std::min(nodes_[2 * node], nodes_[2 * node + 1]);
  }

  void Update(uint32_t at, uint32_t rank) {
    uint64_t winner = EntryOf(rank, at);
    for (size_t node = size_ + at; node > 1; node /= 2) {
      nodes_[node] = winner;
      winner = std::min(winner, nodes_[node ^ 1]);
    }
    nodes_[1] = winner;
  }

  uint32_t best_rank() const { return static_cast<uint32_t>(nodes_[1] >> 32); }
  uint32_t best_position() const { return static_cast<uint32_t>(nodes_[1]); }

 private:
  static uint64_t EntryOf(uint32_t rank, uint32_t at) { return uint64_t{rank} << 32 | at; }
  static constexpr uint64_t kNoEntry = uint64_t{kNoRank} << 32;

  uint64_t* nodes_;
  size_t size_;
};

}  // namespace

void LongMerger::Run(const BpeModel& model, MergeJob& job) {
  const MergeTable& merges = model.merges();
  uint32_t* const ids = job.ids;
  const uint32_t end = job.id_count;
  Tournament pairs(tree_.Reserve(2 * size_t{end}), end);
  model.RankPairs(job.piece, {ids, end}, [&](uint32_t at, uint32_t rank) { pairs.Seed(at, rank); });
  pairs.Play();
  Link* const links = links_.Reserve(end + 1);
  for (uint32_t at = 0; at < end; ++at) links[at] = {at - 1, at + 1};

  while (pairs.best_rank() != kNoRank) {
    const uint32_t at = pairs.best_position();
    const uint32_t previous = links[at].previous, partner = links[at].next, next = links[partner].next;
    ids[at] = merges.MergedId(pairs.best_rank());
    links[at].next = next;
    links[next].previous = at;
    pairs.Update(partner, kNoRank);
    pairs.Update(at, next < end ? merges.Rank(ids[at], ids[next]) : kNoRank);
    if (at > 0) pairs.Update(previous, merges.Rank(ids[previous], ids[at]));
  }

  job.id_count = 0;
  for (uint32_t at = 0; at < end; at = links[at].next) ids[job.id_count++] = ids[at];
  links_.Trim();
  tree_.Trim();
}

}  // namespace tokenduct::tokenizer
