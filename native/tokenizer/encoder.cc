#include "tokenizer/encoder.h"

#include <stdexcept>
#include <string>

#include "tokenizer/unicode/nfc.h"

namespace tokenduct::tokenizer {

void Encoder::Encode(PaddedText text, EncodeOptions options, Buffer<uint32_t>& ids) {
  if (text.size() > kMaxTextBytes) {
    throw std::length_error("cannot encode " + std::to_string(text.size()) + " bytes at once; the limit is 1 GiB");
  }
  const Steps& steps = tokenizer_->steps();
  if (options.add_special_tokens) ids.Append(steps.opening_ids);
  tokenizer_->raw_tokens().Split(
      text, [&](PaddedText raw) { EncodeNormalized(steps.nfc ? NormalizeNfc(raw, normalized_) : raw, ids); },
      [&](const AddedToken& token) { ids.Push(token.id); });
  if (options.add_special_tokens) ids.Append(steps.closing_ids);
  normalized_.Trim();
  prefixed_.Trim();
}

void Encoder::EncodeNormalized(PaddedText text, Buffer<uint32_t>& ids) {
  tokenizer_->normalized_tokens().Split(
      text, [&](PaddedText plain) { EncodePlain(plain, ids); }, [&](const AddedToken& token) { ids.Push(token.id); });
}

void Encoder::EncodePlain(PaddedText text, Buffer<uint32_t>& ids) {
  const Steps& steps = tokenizer_->steps();
  if (steps.add_prefix_space && text[0] != ' ') {
    prefixed_.Clear();
    prefixed_.Push(' ');
    prefixed_.Append(text);
    text = TextOf(prefixed_);
  }
  for (PieceBatch batch; !text.empty(); text.remove_prefix(batch.bounds[batch.count])) {
    kernel_.split(steps.pattern, text, batch);
    pieces_.Encode(text, batch, ids);
  }
}

}  // namespace tokenduct::tokenizer
