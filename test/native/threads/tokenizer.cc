#include "kernel-twins.h"
#include "threads/threads.h"
#include "tokenizer/batch.h"
#include "tokenizer/registry.h"

namespace tokenduct::test {
namespace {

using Shared = std::shared_ptr<const Tokenizer>;
using IdLists = std::vector<BatchEncoder::Ids>;

IdLists EncodeEach(const Shared& tokenizer, const std::vector<std::string>& texts) {
  Encoder encoder(tokenizer, ChooseKernel(""));
  IdLists lists;
  for (const std::string& text : texts) {
    Buffer<uint32_t> ids;
    Buffer<char> decoded;
    encoder.Encode(TightText(text).view(), {}, ids);
    tokenizer->decoder().Decode(ids.span(), false, decoded);
    lists.emplace_back(ids.span().begin(), ids.span().end());
  }
  return lists;
}

// Comes first, so that the tables that are made on first use are made by several threads at once.
std::vector<IdLists> LoadOnEachThread(const std::string& json, const std::vector<std::string>& texts) {
  std::vector<IdLists> results(kThreads);
  OnThreads([&](size_t thread) {
    const Shared own = std::make_shared<const Tokenizer>(json, ChooseKernel(""));
    results[thread] = EncodeEach(FindPublished(Publish(own)), texts);
  });
  return results;
}

void CheckBatches(const Shared& tokenizer, const std::vector<std::string>& texts, const IdLists& expected) {
  BatchEncoder batch(tokenizer, ChooseKernel(""));
  OnThreads([&](size_t thread) {
    const bool must_fail = thread == 0;
    const auto read = [&](size_t index, Buffer<char>& text) {
      if (must_fail && index >= texts.size() / 2) throw std::runtime_error("unreadable");
      AppendRepaired(texts[index], text);
    };
    try {
      Require(batch.Encode(texts.size(), read, {}, kThreads) == expected && !must_fail, "a batch has the same ids");
    } catch (const std::runtime_error&) {
      Require(must_fail, "only the batch with an unreadable text fails");
    }
  });
}

}  // namespace

void CheckTokenizer(const std::string& json, const std::vector<std::string>& texts) {
  const std::vector<IdLists> apart = LoadOnEachThread(json, texts);
  const IdLists& expected = apart[0];
  for (const IdLists& lists : apart) Require(lists == expected, "tokenizers that load at once give the same ids");

  Shared owner = std::make_shared<const Tokenizer>(json, ChooseKernel(""));
  const uint32_t handle = Publish(owner);
  OnThreads([&](size_t) { Require(EncodeEach(FindPublished(handle), texts) == expected, "shared tables agree"); });
  CheckBatches(owner, texts, expected);

  // The owner leaves while the others attach, so whichever is last frees the tables.
  OnThreads([&](size_t thread) {
    if (thread == 0) return owner.reset();
    const Shared found = FindPublished(handle);
    Require(!found || EncodeEach(found, texts) == expected, "a tokenizer outlives its owner");
  });
  Require(!FindPublished(handle), "the registry does not keep a tokenizer alive");
}

}  // namespace tokenduct::test
