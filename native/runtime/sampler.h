#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/float-kernels.h"

namespace tokenduct::runtime {

struct Draw {
  // 0 is greedy.
  double temperature;
  // 0 keeps every token.
  size_t top_k;
  // Of the probability that top_k leaves.
  double top_p;
  // The random number is a function of these two alone, so batching and preemption cannot change it.
  uint64_t seed;
  uint64_t index;
  // Ids outside the vocabulary are ignored.
  std::span<const uint32_t> banned;
};

// Picks a token in time linear in the vocabulary. It keeps nothing between draws but scratch space.
class Sampler {
 public:
  explicit Sampler(const FloatKernels& kernels) : kernels_(kernels) {}

  // Overwrites the logits of banned ids. A NaN logit has no chance; the result is always an index of `logits`.
  uint32_t Sample(std::span<float> logits, const Draw& draw);

 private:
  struct Candidate {
    float logit;
    uint32_t id;

    // More likely first, then lower ids: a total order, so that ties are cut the same way every time.
    bool operator<(const Candidate& other) const {
      return logit > other.logit || (logit == other.logit && id < other.id);
    }
  };

  void CollectTopK(std::span<const float> logits, size_t k);
  void CollectHeavierThan(std::span<const float> logits, float weight);
  double WeightOf(std::span<const Candidate> candidates) const;
  Candidate LastOfNucleus(double weight);
  void DropAfter(std::span<const float> logits, Candidate last);
  uint32_t Pick(double fraction) const;

  const FloatKernels& kernels_;
  // Each id's probability, times a constant.
  std::vector<float> weights_;
  std::vector<Candidate> candidates_;
};

}  // namespace tokenduct::runtime
