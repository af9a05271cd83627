#include "runtime/logit-rules.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace tokenduct::runtime {
namespace {

constexpr float kImpossible = -std::numeric_limits<float>::infinity();
constexpr size_t kWordBits = 32;

uint32_t MaskWord(const LogitRules& rules, size_t word) {
  if (!rules.mask) return ~0u;
  return word < rules.mask->size() ? (*rules.mask)[word] : 0;
}

std::optional<uint32_t> FirstUnmasked(const LogitRules& rules, size_t vocab_size, std::span<const uint32_t> except) {
  for (uint32_t id = 0; id < vocab_size; ++id) {
    const bool allowed = MaskWord(rules, id / kWordBits) >> id % kWordBits & 1;
    if (allowed && std::find(except.begin(), except.end(), id) == except.end()) return id;
  }
  return std::nullopt;
}

void AddBias(const LogitBias& bias, std::span<float> logits) {
  if (bias.ids.size() != bias.biases.size()) throw std::invalid_argument("expected a bias for each id");
  for (size_t i = 0; i < bias.ids.size(); ++i) {
    if (bias.ids[i] < logits.size()) logits[bias.ids[i]] += bias.biases[i];
  }
}

void Penalize(const Penalties& penalties, std::span<float> logits) {
  if (penalties.ids.size() != penalties.counts.size()) throw std::invalid_argument("expected a count for each id");
  for (size_t i = 0; i < penalties.ids.size(); ++i) {
    if (penalties.ids[i] >= logits.size()) continue;
    float& logit = logits[penalties.ids[i]];
    logit = logit > 0 ? logit / penalties.repetition : logit * penalties.repetition;
    const auto count = static_cast<float>(penalties.counts[i]);
    if (count > 0) logit -= penalties.frequency * count + penalties.presence;
  }
}

void Mask(const LogitRules& rules, std::span<float> logits) {
  for (size_t first = 0; first < logits.size(); first += kWordBits) {
    const uint32_t word = MaskWord(rules, first / kWordBits);
    if (word == ~0u) continue;
    const auto part = logits.subspan(first, std::min(kWordBits, logits.size() - first));
    if (word == 0) {
      std::fill(part.begin(), part.end(), kImpossible);
    } else {
      for (size_t bit = 0; bit < part.size(); ++bit) part[bit] = word >> bit & 1 ? part[bit] : kImpossible;
    }
  }
}

}  // namespace

void ApplyRules(const LogitRules& rules, std::span<float> logits) {
  AddBias(rules.bias, logits);
  Penalize(rules.penalties, logits);
  if (rules.mask) {
    Mask(rules, logits);
    if (rules.banned.empty() || !FirstUnmasked(rules, logits.size(), rules.banned)) return;
  }
  for (uint32_t id : rules.banned) {
    if (id < logits.size()) logits[id] = kImpossible;
  }
}

uint32_t FirstAllowed(const LogitRules& rules, size_t vocab_size) {
  if (const auto id = FirstUnmasked(rules, vocab_size, rules.banned)) return *id;
  return FirstUnmasked(rules, vocab_size, {}).value_or(0);
}

}  // namespace tokenduct::runtime
