#include "tokenizer/encoder.h"

#include <stdexcept>
#include <string>

#include "tokenizer/unicode/nfc.h"

namespace tokenduct::tokenizer {

bool Encoder::Encode(PaddedText text, const EncodeOptions& options, Buffer<uint32_t>& ids) {
  if (text.size() > kMaxTextBytes) {
    throw std::length_error("cannot encode " + std::to_string(text.size()) + " bytes at once; the limit is 1 GiB");
  }
  if (tokenizer_->length_bound().RulesOutSize(text.size(), options.limit)) return false;
  const Steps& steps = tokenizer_->steps();
  Job job{options, ids, ids.size()};
  if (options.add_special_tokens) ids.Append(steps.opening_ids);
  const bool finished = tokenizer_->raw_tokens().Split(
      text, options.hidden_ids, [&](PaddedText raw) { return EncodeRaw(raw, job); },
      [&](const AddedToken& token) { return job.Add(token.id); });
  if (options.add_special_tokens) ids.Append(steps.closing_ids);
  normalized_.Trim();
  prefixed_.Trim();
  return finished && !job.is_over();
}

bool Encoder::EncodeRaw(PaddedText text, Job& job) {
  if (tokenizer_->steps().nfc) text = NormalizeNfc(text, normalized_);
  return tokenizer_->normalized_tokens().Split(
      text, job.options.hidden_ids, [&](PaddedText plain) { return EncodePlain(plain, job); },
      [&](const AddedToken& token) { return job.Add(token.id); });
}

bool Encoder::EncodePlain(PaddedText text, Job& job) {
  if (tokenizer_->length_bound().RulesOutPlain(text, job.options.limit)) return false;
  const Steps& steps = tokenizer_->steps();
  if (steps.add_prefix_space && text[0] != ' ') {
    prefixed_.Clear();
    prefixed_.Push(' ');
    prefixed_.Append(text);
    text = TextOf(prefixed_);
  }
  for (PieceBatch batch; !text.empty(); text.remove_prefix(batch.bounds[batch.count])) {
    kernel_.split(steps.pattern, text, batch);
    pieces_.Encode(text, batch, job.ids);
    if (job.is_over()) return false;
  }
  return true;
}

}  // namespace tokenduct::tokenizer
