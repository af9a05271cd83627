#include "tokenizer/bpe/bpe-model.h"

#include "tokenizer/byte-level.h"
#include "tokenizer/load-error.h"

namespace tokenduct::tokenizer {
namespace {

const JsonObject& RequirePlainBpe(const JsonObject& model) {
  // The oldest files, GPT-2's among them, name no type.
  const bool is_typed = !model["type"].IsNull();
  if (is_typed ? model["type"].String() != "BPE" : model["merges"].IsNull()) {
    throw Unsupported(is_typed ? "the model " + Quoted(model["type"].String()) : "models without merges");
  }
  if (!model["dropout"].IsNull() && model["dropout"].Reader().Number().find_first_not_of("0.") != std::string::npos) {
    throw Unsupported("BPE dropout");
  }
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[affix].IsNull() && !model[affix].String().empty()) throw Unsupported(model[affix].path());
  }
  return model;
}

// A merge is written as ["a", "b"], or in older files as "a b".
std::vector<Merge> ReadMerges(const JsonValue& list, const Vocabulary& vocabulary) {
  std::vector<Merge> merges;
  const auto damaged = [&](const std::string& fault) {
    return Damaged(list.path() + '[' + std::to_string(merges.size()) + ']', fault);
  };
  const auto id_of = [&](std::string_view token) {
    const uint32_t id = vocabulary.Find(token);
    if (id == kNoId) throw damaged(Quoted(token) + " is not in the vocabulary");
    return id;
  };
  std::string left_scratch, right_scratch, joined;
  JsonReader reader = list.Reader();
  reader.Items([&] {
    std::string_view left, right;
    if (reader.Peek() == '[') {
      reader.Expect('[');
      left = reader.String(left_scratch);
      reader.Expect(',');
      right = reader.String(right_scratch);
      reader.Expect(']');
    } else {
      const std::string_view line = reader.String(left_scratch);
      if (line.starts_with("#version")) return;
      const size_t space = line.find(' ');
      if (space == line.npos || space != line.rfind(' ')) throw damaged(Quoted(line) + " is not two tokens");
      left = line.substr(0, space);
      right = line.substr(space + 1);
    }
    merges.push_back({id_of(left), id_of(right), id_of(joined.assign(left).append(right))});
  });
  return merges;
}

}  // namespace

BpeModel::BpeModel(const JsonObject& model)
    : ignore_merges_(RequirePlainBpe(model)["ignore_merges"].Bool(false)),
      vocabulary_(model["vocab"]),
      merges_(ReadMerges(model["merges"], vocabulary_)),
      byte_pair_ranks_(256 * 256, kNoRank) {
  const bool replaces_unknown = !model["unk_token"].IsNull() || model["byte_fallback"].Bool(false);
  for (size_t byte = 0; byte < 256; ++byte) {
    byte_ids_[byte] = FindBytes(std::string(1, static_cast<char>(byte)));
    if (DropsByte(static_cast<uint8_t>(byte)) && replaces_unknown) {
      throw Unsupported("unknown tokens in a byte-level vocabulary");
    }
  }
  for (size_t pair = 0; pair < byte_pair_ranks_.size(); ++pair) {
    const uint32_t left = byte_ids_[pair >> 8], right = byte_ids_[pair & 0xff];
    if (left != kNoId && right != kNoId) byte_pair_ranks_[pair] = merges_.Rank(left, right);
  }
}

uint32_t BpeModel::FindBytes(std::string_view bytes) const {
  std::string token;
  AppendSpelling(bytes, token);
  return vocabulary_.Find(token);
}

}  // namespace tokenduct::tokenizer
