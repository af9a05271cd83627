// Any bytes as a tokenizer.json are refused with one of the two load errors, or give a tokenizer that works.
#include <optional>

#include "kernel-twins.h"
#include "tokenizer/load-error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tokenduct::test;
  std::optional<KernelTwins> twins;
  try {
    twins.emplace(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const Damaged&) {
    return 0;
  } catch (const Unsupported&) {
    return 0;
  }
  const TokenTable& table = twins->tokenizer().decoder().table();
  Require(table.offsets.size() == table.special.size() + 1 && table.offsets.back() == table.bytes.size(),
          "the token table's parts agree");

  std::string text = "<s>The  word's 1234 e\u0301 \u8a9e\U0001f989\n\n <mask> " + std::string(80, 'a');
  for (const auto& [content, token] : twins->tokenizer().added_tokens()) text.append(content).append(" x");
  const TightText tight(text);
  const std::vector<uint32_t> ids = twins->Encode(tight.view(), {});
  Require(std::ranges::all_of(ids, [&](uint32_t id) { return id < twins->id_limit(); }), "each id is in the table");
  twins->Decode(twins->Encode(tight.view(), {.add_special_tokens = true}));
  return 0;
}
