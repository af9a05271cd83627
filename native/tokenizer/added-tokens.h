#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenduct::tokenizer {

struct AddedToken {
  std::string content;
  // What is looked for in the text: the content, normalized if `normalized` says so.
  std::string pattern;
  uint32_t id;
  bool special, normalized, single_word, lstrip, rstrip;
};

// The ids, in ascending order, of added tokens that are to be read as plain text.
using HiddenIds = std::span<const uint32_t>;

// Finds a set of added tokens in text: the leftmost first and, of those that start together, the longest.
class AddedTokenMatcher {
 public:
  AddedTokenMatcher() = default;
  explicit AddedTokenMatcher(std::vector<AddedToken> tokens);

  bool empty() const { return tokens_.empty(); }

  // Calls `on_text(string_view)` for each stretch between tokens, never an empty one, and `on_token(token)`, in order.
  // Either returns false to stop the search, and then so does this.
  template <typename OnText, typename OnToken>
  bool Split(std::string_view text, HiddenIds hidden, OnText on_text, OnToken on_token) const {
    size_t done = 0;
    size_t space_end = 0;
    // The search goes on from the token's own end, as in the reference: a refused match hides what overlaps it, and
    // space that `rstrip` took can still match.
    for (Match match = Find(text, 0, hidden); match.token != nullptr; match = Find(text, match.end, hidden)) {
      const AddedToken& token = *match.token;
      if (token.single_word && TouchesWord(text, match)) continue;
      const size_t start = token.lstrip ? SkipSpaceBack(text, match.start, done) : match.start;
      if (token.rstrip) space_end = SkipSpace(text, std::max(match.end, space_end));
      const size_t end = token.rstrip ? space_end : match.end;
      if (done < start && !on_text(text.substr(done, start - done))) return false;
      if (start < end && !on_token(token)) return false;
      done = end;
    }
    return done == text.size() || on_text(text.substr(done));
  }

 private:
  struct Match {
    const AddedToken* token;
    size_t start, end;
  };

  Match Find(std::string_view text, size_t from, HiddenIds hidden) const;
  size_t NextCandidate(std::string_view text, size_t from) const;
  const AddedToken* LongestPrefix(std::string_view text, HiddenIds hidden) const;

  static bool TouchesWord(std::string_view text, Match match);
  static size_t SkipSpace(std::string_view text, size_t from);
  static size_t SkipSpaceBack(std::string_view text, size_t from, size_t limit);

  // Sorted by pattern, so those that share a prefix are a range.
  std::vector<AddedToken> tokens_;
  std::array<bool, 256> is_first_byte_{};
  // The tokens that open with byte b are those from `starts_[b]` up to `starts_[b + 1]`.
  std::array<uint32_t, 257> starts_{};
};

}  // namespace tokenduct::tokenizer
