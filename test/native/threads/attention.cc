#include <random>

#include "require.h"
#include "runtime/kernels.h"
#include "runtime/paged-attention.h"
#include "threads/threads.h"

namespace tokenduct::test {
namespace {

using namespace tokenduct::runtime;

// A prompt from its start, a prompt's second chunk and a decoding sequence, in blocks that are out of order.
constexpr int32_t kCumulativeLengths[] = {0, 11, 17, 18};
constexpr int32_t kPastLengths[] = {0, 9, 22};
constexpr int32_t kBlockTable[] = {4, 0, 8, 2, 7, 3, 6, 1, 5};
constexpr size_t kTokens = 18;
constexpr size_t kTableWidth = 3;

void Check(const AttentionShape& shape, const FloatKernels& kernels) {
  std::minstd_rand random(1);
  const auto noise = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
    return values;
  };
  const size_t cache_size = std::size(kBlockTable) * shape.block_size * shape.kv_heads * shape.head_size;
  const size_t angles = kTableWidth * shape.block_size * shape.head_size / 2;
  const std::vector<float> qkv = noise(kTokens * (shape.heads + 2 * shape.kv_heads) * shape.head_size);
  const std::vector<float> cos = noise(angles), sin = noise(angles);
  std::vector<float> keys = noise(cache_size), values = noise(cache_size);
  std::vector<float> output(kTokens * shape.heads * shape.head_size);
  const AttentionTensors tensors{.packed_qkv = qkv.data(),
                                 .key_cache = keys.data(),
                                 .value_cache = values.data(),
                                 .cumulative_lengths = kCumulativeLengths,
                                 .past_lengths = kPastLengths,
                                 .block_table = kBlockTable,
                                 .table_width = kTableWidth,
                                 .cos = cos.data(),
                                 .sin = sin.data(),
                                 .output = output.data()};
  const PagedAttention attention(shape, tensors, kernels);
  // Neighbouring tasks go to different threads, which is the split most likely to overlap.
  for (const auto phase : {&PagedAttention::StoreTask, &PagedAttention::RunTask}) {
    OnThreads([&](size_t thread) {
      for (size_t task = thread; task < attention.TaskCount(); task += kThreads) (attention.*phase)(task);
    });
  }
  const std::vector<float> split = output;
  for (size_t task = 0; task < attention.TaskCount(); ++task) attention.RunTask(task);
  Require(output == split, "attention does not depend on how its tasks are split");
}

}  // namespace

void CheckAttention() {
  for (const bool portable_only : {false, true}) {
    for (const size_t window : {0, 5}) {
      Check({.heads = 6, .kv_heads = 2, .head_size = 20, .block_size = 8, .window = window, .scale = 0.25f},
            ChooseKernels(portable_only).floats);
    }
  }
}

}  // namespace tokenduct::test
