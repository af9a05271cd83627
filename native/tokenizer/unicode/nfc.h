#pragma once

#include <string_view>

#include "tokenizer/buffer.h"

namespace tokenduct::tokenizer {

// Normalization Form C of valid UTF-8. Nearly all text is in that form already, and is returned without a copy.
// Otherwise the result lies in `scratch`.
std::string_view NormalizeNfc(std::string_view text, Buffer<char>& scratch);

}  // namespace tokenduct::tokenizer
