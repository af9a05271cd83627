#pragma once

#include <cstdint>
#include <vector>

#include "tokenizer/json/value.h"
#include "tokenizer/split/split.h"

namespace tokenduct::tokenizer {

// What a tokenizer.json does around its model, reduced to the forms that have a native path.
struct Steps {
  // Recognises the steps by their content, never by a model's name. Throws Unsupported for any others.
  explicit Steps(const JsonObject& file);

  bool nfc = false;
  // A stretch of text that does not open with a space is given one.
  bool add_prefix_space = false;
  SplitPattern pattern;
  // The ids that `addSpecialTokens` puts around the text.
  std::vector<uint32_t> opening_ids, closing_ids;
};

}  // namespace tokenduct::tokenizer
