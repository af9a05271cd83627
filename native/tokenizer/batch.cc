#include "tokenizer/batch.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

namespace tokenduct::tokenizer {

std::vector<BatchEncoder::Ids> BatchEncoder::Encode(size_t count, const ReadText& read, const EncodeOptions& options,
                                                    size_t threads) {
  const std::lock_guard lock(turn_);
  threads = std::max<size_t>(1, std::min(threads, count));
  if (encoders_.size() < threads) encoders_.resize(threads);
  std::vector<Ids> results(count);
  std::vector<std::exception_ptr> failures(threads);
  std::atomic<size_t> next = 0;

  const auto work = [&](size_t thread) {
    try {
      std::unique_ptr<Encoder>& encoder = encoders_[thread];
      if (!encoder) encoder = std::make_unique<Encoder>(tokenizer_, kernel_);
      Buffer<char> text;
      Buffer<uint32_t> ids;
      for (size_t index = next++; index < count; index = next++) {
        text.Clear();
        ids.Clear();
        read(index, text);
        encoder->Encode(TextOf(text), options, ids);
        results[index].assign(ids.data(), ids.data() + ids.size());
      }
    } catch (...) {
      failures[thread] = std::current_exception();
      next = count;
    }
  };

  std::vector<std::thread> others;
  others.reserve(threads);
  try {
    while (others.size() + 1 < threads) others.emplace_back(work, others.size() + 1);
  } catch (const std::exception&) {
    // The system has no more threads to give, so those that started do the work.
  }
  work(0);
  for (std::thread& thread : others) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return results;
}

}  // namespace tokenduct::tokenizer
