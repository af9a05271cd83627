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

// Seams and length bounds take a token's spelling for its text, which these tokens would belie.
std::vector<Merge> RequireLiteral(std::vector<Merge> merges, const Vocabulary& vocabulary, const Alphabet& alphabet) {
  if (alphabet.unit() == Unit::kByte) return merges;
  std::vector<bool> stands_in(vocabulary.id_limit());
  for (uint32_t id = 0; id < stands_in.size(); ++id) {
    stands_in[id] = id == alphabet.unknown_id() || FallbackByteOf(vocabulary.Token(id));
  }
  for (const Merge& merge : merges) {
    if (stands_in[merge.left] || stands_in[merge.right])
      throw Unsupported("merges of fallback bytes or unknown tokens");
  }
  return merges;
}

}  // namespace

BpeModel::BpeModel(const JsonObject& model, Unit unit)
    : ignore_merges_(RequirePlainBpe(model)["ignore_merges"].Bool(false)),
      vocabulary_(model["vocab"]),
      alphabet_(unit, model, vocabulary_),
      merge_list_(RequireLiteral(ReadMerges(model["merges"], vocabulary_), vocabulary_, alphabet_)),
      merges_(merge_list_),
      byte_pair_ranks_(256 * 256, kNoRank) {
  if (ignore_merges_ && unit == Unit::kCharacter) throw Unsupported("ignore_merges outside byte-level vocabularies");
  if (unit == Unit::kByte) head_start_ = HeadStart(merge_list_, merges_, vocabulary_, alphabet_);
  merge_list_ = std::vector<Merge>();
  for (size_t pair = 0; pair < byte_pair_ranks_.size(); ++pair) {
    const uint32_t left = alphabet_.IdOfByte(static_cast<uint8_t>(pair >> 8));
    const uint32_t right = alphabet_.IdOfByte(static_cast<uint8_t>(pair));
    if (left != kNoId && right != kNoId) byte_pair_ranks_[pair] = merges_.Rank(left, right);
  }
}

void BpeModel::AppendTextOf(uint32_t id, std::string& out) const {
  const std::string_view token = vocabulary_.Token(id);
  alphabet_.unit() == Unit::kByte ? AppendBytesOfToken(token, out) : AppendWithoutMarkers(token, " ", out);
}

}  // namespace tokenduct::tokenizer
