#include "tokenizer/steps.h"

#include "tokenizer/load-error.h"
#include "tokenizer/split/recognise.h"

namespace tokenduct::tokenizer {
namespace {

std::string TypeOf(const JsonObject& step) { return step["type"].IsNull() ? "" : step["type"].String(); }

// A part is null, one step, or a Sequence that lists more under `list_key`. The parser has bounded the nesting.
std::vector<JsonObject> Flatten(const JsonValue& part, std::string_view list_key) {
  if (part.IsNull()) return {};
  const JsonObject step = part.Object();
  if (TypeOf(step) != "Sequence") return {step};
  std::vector<JsonObject> steps;
  for (const JsonValue& item : step[list_key].List()) {
    for (JsonObject& inner : Flatten(item, list_key)) steps.push_back(std::move(inner));
  }
  return steps;
}

std::string Describe(const std::vector<JsonObject>& steps) {
  std::string types;
  for (const JsonObject& step : steps) types.append(types.empty() ? "" : " + ").append(TypeOf(step));
  return Quoted(steps.empty() ? "none" : types);
}

void ReadNormalizer(const JsonValue& part, Steps& steps) {
  for (const JsonObject& step : Flatten(part, "normalizers")) {
    if (TypeOf(step) != "NFC") throw Unsupported("the normalizer " + Quoted(TypeOf(step)));
    steps.nfc = true;
  }
}

void ReadPreTokenizer(const JsonValue& part, Steps& steps) {
  const std::vector<JsonObject> all = Flatten(part, "pretokenizers");
  if (all.empty() || TypeOf(all.back()) != "ByteLevel") throw Unsupported("the pre-tokenizer " + Describe(all));
  steps.add_prefix_space = all.back()["add_prefix_space"].Bool(true);
  const std::optional<SplitPattern> pattern = RecognisePattern(all);
  if (!pattern) throw Unsupported("this form of the pre-tokenizer " + Describe(all));
  steps.pattern = *pattern;
}

void ReadTemplate(const JsonObject& processor, Steps& steps) {
  int texts = 0;
  for (const JsonValue& item : processor["single"].List()) {
    const JsonObject piece = item.Object();
    if (piece["SpecialToken"].IsNull()) {
      if (piece["Sequence"].Object()["id"].String() != "A") throw Damaged(item.path(), "expected the sequence A");
      ++texts;
      continue;
    }
    const std::string name = piece["SpecialToken"].Object()["id"].String();
    for (const JsonValue& id : processor["special_tokens"].Object()[name].Object()["ids"].List()) {
      (texts == 0 ? steps.opening_ids : steps.closing_ids).push_back(id.Uint32());
    }
  }
  if (texts != 1) throw Unsupported("a template that does not hold the text exactly once");
}

uint32_t IdOfPair(const JsonValue& token_and_id) {
  const std::vector<JsonValue> items = token_and_id.List();
  if (items.size() != 2) throw Damaged(token_and_id.path(), "expected a token and its id");
  return items[1].Uint32();
}

void ReadPostProcessor(const JsonValue& part, Steps& steps) {
  std::vector<JsonObject> all = Flatten(part, "processors");
  // ByteLevel changes offsets only.
  std::erase_if(all, [](const JsonObject& step) { return TypeOf(step) == "ByteLevel"; });
  if (all.empty()) return;
  const std::string type = all.size() == 1 ? TypeOf(all[0]) : "";
  if (type == "TemplateProcessing") return ReadTemplate(all[0], steps);
  if (type != "RobertaProcessing" && type != "BertProcessing") throw Unsupported("the post-processor " + Describe(all));
  steps.opening_ids = {IdOfPair(all[0]["cls"])};
  steps.closing_ids = {IdOfPair(all[0]["sep"])};
}

void RequireByteLevelDecoder(const JsonValue& part) {
  const std::vector<JsonObject> all = Flatten(part, "decoders");
  if (all.size() != 1 || TypeOf(all[0]) != "ByteLevel") throw Unsupported("the decoder " + Describe(all));
}

}  // namespace

Steps::Steps(const JsonObject& file) {
  ReadNormalizer(file["normalizer"], *this);
  ReadPreTokenizer(file["pre_tokenizer"], *this);
  ReadPostProcessor(file["post_processor"], *this);
  RequireByteLevelDecoder(file["decoder"]);
}

}  // namespace tokenduct::tokenizer
