#pragma once

#include <string>
#include <string_view>

namespace tokenduct::egress {

// The bytes that a dialect puts around the text of one event.
struct EventTemplate {
  std::string before;
  std::string after;

  // The most that an event with this text can take: a control character grows to six bytes.
  size_t LargestSizeWith(std::string_view text) const { return before.size() + 6 * text.size() + 2 + after.size(); }

  // Writes the text, which is valid UTF-8, exactly as JSON.stringify would.
  void AppendEvent(std::string_view text, std::string& out) const;
};

}  // namespace tokenduct::egress
