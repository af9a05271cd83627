// Lets threads that can exchange only plain data share a loaded tokenizer.
#pragma once

#include <cstdint>
#include <memory>

#include "tokenizer/tokenizer.h"

namespace tokenduct::tokenizer {

// Returns a handle that is never reused. The registry does not keep the tokenizer alive.
uint32_t Publish(const std::shared_ptr<const Tokenizer>& tokenizer);

// Null once the last user of the tokenizer has gone.
std::shared_ptr<const Tokenizer> FindPublished(uint32_t handle);

}  // namespace tokenduct::tokenizer
