#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace tokenduct::runtime {

// Ids outside the vocabulary are ignored, here and below.
struct LogitBias {
  std::span<const uint32_t> ids;
  std::span<const float> biases;
};

struct Penalties {
  float repetition = 1;
  float presence = 0;
  float frequency = 0;
  // Distinct ids, and how often each is in the output: 0 for one that is only in the prompt.
  std::span<const uint32_t> ids;
  std::span<const uint32_t> counts;
};

// What changes the model's logits before a draw.
struct LogitRules {
  LogitBias bias;
  Penalties penalties;
  // Ignored when the mask allows nothing else.
  std::span<const uint32_t> banned;
  // A bit for each id that may be drawn, lowest first. Ids past its end may not.
  std::optional<std::span<const uint32_t>> mask;
};

void ApplyRules(const LogitRules& rules, std::span<float> logits);

// The id to take when the rules and the model leave no token any chance.
uint32_t FirstAllowed(const LogitRules& rules, size_t vocab_size);

}  // namespace tokenduct::runtime
