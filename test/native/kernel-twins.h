// Holds this CPU's fastest kernel equal to the portable one.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "require.h"
#include "tokenizer/encoder.h"
#include "tokenizer/unicode/utf8.h"

namespace tokenduct::test {

using namespace tokenduct::tokenizer;

inline std::string Repaired(std::string_view bytes) {
  Buffer<char> repaired;
  AppendRepaired(bytes, repaired);
  return std::string(TextOf(repaired));
}

// Valid text with no more padding than is promised, filled with what would go on from its last piece if it were read.
class TightText {
 public:
  explicit TightText(std::string_view bytes) {
    constexpr std::string_view kBait[] = {"s", "ll", "e", " ", "\n", "7", "/", "A", "\x80", "\xff", "\xc5\xbf"};
    std::string padded = Repaired(bytes);
    size_ = padded.size();
    while (padded.size() < size_ + kPadding) padded.append(kBait[size_ % std::size(kBait)]);
    bytes_.assign(padded.data(), padded.data() + size_ + kPadding);
  }

  PaddedText view() const { return {bytes_.data(), size_}; }

 private:
  std::vector<char> bytes_;
  size_t size_;
};

inline std::vector<uint32_t> PieceSizes(const Kernel& kernel, SplitPattern pattern, PaddedText text) {
  std::vector<uint32_t> sizes;
  for (PieceBatch batch; !text.empty(); text.remove_prefix(batch.bounds[batch.count])) {
    kernel.split(pattern, text, batch);
    for (uint32_t i = 0; i < batch.count; ++i) sizes.push_back(batch.bounds[i + 1] - batch.bounds[i]);
  }
  return sizes;
}

inline void RequireSamePieces(SplitPattern pattern, PaddedText text) {
  Require(PieceSizes(ChooseKernel(""), pattern, text) == PieceSizes(ScalarKernel(), pattern, text),
          "the kernels cut the same pieces");
}

class KernelTwins {
 public:
  explicit KernelTwins(std::string_view json) : KernelTwins(std::make_shared<const Tokenizer>(json)) {}

  const Tokenizer& tokenizer() const { return fast_.tokenizer(); }
  size_t id_limit() const { return tokenizer().decoder().table().special.size(); }

  std::vector<uint32_t> Encode(PaddedText text, const EncodeOptions& options) {
    Buffer<uint32_t> fast, portable;
    fast_.Encode(text, options, fast);
    portable_.Encode(text, options, portable);
    Require(std::ranges::equal(fast.span(), portable.span()), "the kernels give the same ids");
    return {fast.span().begin(), fast.span().end()};
  }

  std::string Decode(std::span<const uint32_t> ids) const {
    Buffer<char> bytes;
    tokenizer().decoder().Decode(ids, false, bytes);
    return std::string(TextOf(bytes));
  }

  bool Fits(PaddedText text, EncodeOptions options, size_t limit) {
    Buffer<uint32_t> ids;
    options.limit = limit;
    return fast_.Encode(text, options, ids);
  }

 private:
  explicit KernelTwins(const std::shared_ptr<const Tokenizer>& tokenizer)
      : fast_(tokenizer, ChooseKernel("")), portable_(tokenizer, ScalarKernel()) {}

  Encoder fast_, portable_;
};

// The name and the content of each file, in the order of the names.
inline std::vector<std::pair<std::string, std::string>> ReadFolder(const std::filesystem::path& folder) {
  std::vector<std::pair<std::string, std::string>> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::string content(entry.file_size(), '\0');
    std::ifstream(entry.path(), std::ios::binary).read(content.data(), static_cast<std::streamsize>(content.size()));
    files.emplace_back(entry.path().filename().string(), std::move(content));
  }
  std::ranges::sort(files);
  Require(!files.empty(), "the folder has files");
  return files;
}

}  // namespace tokenduct::test
