// Byte-level vocabularies write a printable byte as the code point of that value, and the others as U+0100 onwards.
#pragma once

#include <string>
#include <string_view>

namespace tokenduct::tokenizer {

void AppendSpelling(std::string_view bytes, std::string& out);

bool IsByteSpelling(std::string_view token);

// A token with a character outside that alphabet, as an added token may have, stands for its own UTF-8.
void AppendBytesOfToken(std::string_view token, std::string& out);

}  // namespace tokenduct::tokenizer
