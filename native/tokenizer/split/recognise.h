#pragma once

#include <optional>
#include <span>

#include "tokenizer/json/value.h"
#include "tokenizer/split/split.h"

namespace tokenduct::tokenizer {

// The pattern that cuts text as these pre-tokenizer steps do, the last of which is ByteLevel. Empty for steps of an
// unknown shape; throws Unsupported where one Split is to blame.
std::optional<SplitPattern> RecognisePattern(std::span<const JsonObject> steps);

}  // namespace tokenduct::tokenizer
