#pragma once

#include <memory>
#include <string_view>

#include "tokenizer/bpe/piece-encoder.h"
#include "tokenizer/buffer.h"
#include "tokenizer/tokenizer.h"

namespace tokenduct::tokenizer {

struct EncodeOptions {
  bool add_special_tokens;
};

// One thread's use of a Tokenizer: its piece cache and its working memory.
// Text passes through added tokens, normalization, normalized added tokens, splitting and BPE, in that order.
class Encoder {
 public:
  // Positions are 32 bits wide, and normalization can triple a text.
  static constexpr size_t kMaxTextBytes = size_t{1} << 30;

  Encoder(std::shared_ptr<const Tokenizer> tokenizer, const Kernel& kernel)
      : tokenizer_(std::move(tokenizer)), kernel_(kernel), pieces_(tokenizer_->model(), kernel) {}

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const Kernel& kernel() const { return kernel_; }

  // Appends the text's ids.
  void Encode(PaddedText text, EncodeOptions options, Buffer<uint32_t>& ids);

 private:
  void EncodeNormalized(PaddedText text, Buffer<uint32_t>& ids);
  void EncodePlain(PaddedText text, Buffer<uint32_t>& ids);

  std::shared_ptr<const Tokenizer> tokenizer_;
  const Kernel& kernel_;
  PieceEncoder pieces_;
  Buffer<char> normalized_, prefixed_;
};

}  // namespace tokenduct::tokenizer
