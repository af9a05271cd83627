#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tokenduct::tokenizer {

// Proves that a text has more ids than a limit, far more cheaply than encoding it would. It never errs on that side.
class LengthBound {
 public:
  // Tells it that one id can stand for these bytes of plain text.
  void AddToken(std::string_view bytes);
  // `most_added_bytes` is the most that an added token can take, and normalization divides a size by `shrink` at most.
  // `loses_text` says that some text gives no id of its own.
  void Finish(size_t most_added_bytes, size_t shrink, bool loses_text);
  // Tells it that this byte can be part of a character that gives no id.
  void AddLostByte(uint8_t byte) { longest_with_[byte] = UINT32_MAX; }

  // For a whole text, before normalization. Its UTF-16 length may stand in for `size`, being no greater.
  bool RulesOutSize(size_t size, size_t limit) const { return size / most_bytes_per_id_ > limit; }
  // For normalized text between added tokens.
  bool RulesOutPlain(std::string_view text, size_t limit) const {
    // A shorter text is encoded in little more time than weighing it would take.
    constexpr size_t kWorthWeighing = 16;
    return text.size() / kWorthWeighing > limit && Outweighs(text, limit);
  }

 private:
  bool Outweighs(std::string_view text, size_t limit) const;

  std::array<uint32_t, 256> longest_with_{};
  // A byte weighs the inverse of the longest token that holds it, so no token's bytes weigh more than one id.
  std::array<uint32_t, 256> weights_{};
  size_t most_bytes_per_id_ = SIZE_MAX;
};

}  // namespace tokenduct::tokenizer
