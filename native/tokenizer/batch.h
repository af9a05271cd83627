#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tokenizer/encoder.h"

namespace tokenduct::tokenizer {

// Encodes many texts on several threads. Threads last for one call, so that none is left to hold a process open.
// Their encoders are kept, so that the piece caches stay warm.
class BatchEncoder {
 public:
  // Appends the text of that index as valid UTF-8. Several threads call it at once.
  using ReadText = std::function<void(size_t index, Buffer<char>& text)>;
  using Ids = std::vector<uint32_t>;

  BatchEncoder(std::shared_ptr<const Tokenizer> tokenizer, const Kernel& kernel)
      : tokenizer_(std::move(tokenizer)), kernel_(kernel) {}

  // The calling thread is one of `threads`. Calls take turns.
  std::vector<Ids> Encode(size_t count, const ReadText& read, const EncodeOptions& options, size_t threads);

 private:
  const std::shared_ptr<const Tokenizer> tokenizer_;
  const Kernel& kernel_;
  std::mutex turn_;
  std::vector<std::unique_ptr<Encoder>> encoders_;
};

}  // namespace tokenduct::tokenizer
