#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace tokenduct::tokenizer {

// The file is wrong, and no backend can serve it.
struct Damaged : std::runtime_error {
  Damaged(std::string_view part, std::string_view fault)
      : runtime_error(std::string(part).append(": ").append(fault)) {}
};

// The file may well be right, but it asks for something that only the JavaScript backend does.
struct Unsupported : std::runtime_error {
  explicit Unsupported(std::string_view what)
      : runtime_error(std::string("the native tokenizer lacks ").append(what)) {}
};

inline std::string Quoted(std::string_view text) {
  constexpr size_t kShownBytes = 200;
  return std::string("\"").append(text.substr(0, kShownBytes)).append(text.size() > kShownBytes ? "...\"" : "\"");
}

}  // namespace tokenduct::tokenizer
