#include "tokenizer/split/recognise.h"

#include "tokenizer/load-error.h"

namespace tokenduct::tokenizer {
namespace {

std::string TypeOf(const JsonObject& step) { return step["type"].IsNull() ? "" : step["type"].String(); }

SplitPattern PatternOfSplit(const JsonObject& split) {
  const JsonValue regex = split["pattern"].Object()["Regex"];
  if (regex.IsNull()) throw Unsupported("splitting at a fixed string");
  if (split["behavior"].String() != "Isolated" || split["invert"].Bool(false)) {
    throw Unsupported("a Split that does not isolate its matches");
  }
  if (regex.String() == Qwen2::kRegex) return Qwen2{};
  throw Unsupported("the split pattern " + Quoted(regex.String()));
}

}  // namespace

std::optional<SplitPattern> RecognisePattern(std::span<const JsonObject> all) {
  const bool uses_gpt2_regex = all.back()["use_regex"].Bool(true);
  if (all.size() == 1 && uses_gpt2_regex) return Gpt2{};
  // After another step, the prefix space would go before every piece.
  if (all.size() == 2 && !all.back()["add_prefix_space"].Bool(true)) {
    const JsonObject& first = all.front();
    if (uses_gpt2_regex && TypeOf(first) == "Digits" && first["individual_digits"].Bool(false)) return DigitsThenGpt2{};
    if (!uses_gpt2_regex && TypeOf(first) == "Split") return PatternOfSplit(first);
  }
  return std::nullopt;
}

}  // namespace tokenduct::tokenizer
