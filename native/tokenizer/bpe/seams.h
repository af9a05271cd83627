#pragma once

#include <vector>

#include "tokenizer/bpe/bpe-model.h"
#include "tokenizer/split/split.h"

namespace tokenduct::tokenizer {

// SentencePiece models merge over a whole text. No merge can cross between two bytes that no token holds side by side,
// so cutting there changes no id, and it gives pieces short enough to recur.
class Seams {
 public:
  Seams() = default;
  // `before_every_space` adds the cuts of a Metaspace step that splits.
  Seams(const BpeModel& model, bool before_every_space);

  // Fills `batch` from the start of `text`, which is not empty.
  void Split(PaddedText text, PieceBatch& batch) const;

 private:
  // 1 at `second << 8 | first` where a cut may fall between those bytes.
  std::vector<uint8_t> is_seam_;
};

}  // namespace tokenduct::tokenizer
