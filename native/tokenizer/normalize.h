#pragma once

#include <string_view>

#include "tokenizer/buffer.h"
#include "tokenizer/steps.h"

namespace tokenduct::tokenizer {

// Each returns `text` itself where nothing changes, and otherwise a text that lies in `scratch`.

// What the file's normalizer gives. Only added tokens tell a space from its marker, so a caller that looks for none
// passes false for `writes_markers` and spares the rewriting.
std::string_view Normalize(const Steps& steps, std::string_view text, bool writes_markers, Buffer<char>& scratch);

// What the model reads: the text with any prefix space, and with spaces for markers. `text` is not empty.
PaddedText PrepareForModel(const Steps& steps, PaddedText text, bool opens_text, Buffer<char>& scratch);

}  // namespace tokenduct::tokenizer
