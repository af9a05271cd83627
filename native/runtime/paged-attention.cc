#include "runtime/paged-attention.h"

#include <algorithm>

namespace tokenduct::runtime {

PagedAttention::PagedAttention(const AttentionShape& shape, const AttentionTensors& tensors,
                               const FloatKernels& kernels)
    : shape_(shape), tensors_(tensors), kernels_(kernels) {
  for (size_t sequence = 0; sequence < tensors.past_lengths.size(); ++sequence) {
    const size_t count = tensors.cumulative_lengths[sequence + 1] - tensors.cumulative_lengths[sequence];
    const int32_t* blocks = tensors.block_table + sequence * tensors.table_width;
    for (size_t i = 0; i < count; ++i) tokens_.push_back({tensors.past_lengths[sequence] + i, blocks});
  }
  for (size_t index = 0; index < tokens_.size(); ++index) {
    const Token& token = tokens_[index];
    for (size_t kv_head = 0; kv_head < shape.kv_heads; ++kv_head) {
      const size_t slot = CacheOffset(token, token.position, kv_head);
      Rotate(HeadOf(index, shape.heads + kv_head), token.position, tensors.key_cache + slot);
      std::copy_n(HeadOf(index, shape.heads + shape.kv_heads + kv_head), shape.head_size, tensors.value_cache + slot);
    }
  }
}

void PagedAttention::RunTask(size_t task) const {
  // Neighbouring tasks are neighbouring tokens of one key head, so a thread finds the same keys in its cache.
  const size_t kv_head = task / tokens_.size();
  const size_t index = task % tokens_.size();
  const Token& token = tokens_[index];
  const size_t width = shape_.head_size;
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t end = token.position + 1;
  const size_t begin = shape_.window != 0 && end > shape_.window ? end - shape_.window : 0;
  const size_t visible = end - begin;

  thread_local std::vector<float> scratch;
  scratch.resize(std::max(scratch.size(), group * (width + visible + 1)));
  float* const queries = scratch.data();
  float* const totals = queries + group * width;
  float* const scores = totals + group;
  float* const output = tensors_.output + (index * shape_.heads + kv_head * group) * width;

  // Only slots that this sequence wrote are read: the rest of a block may hold anything, NaN too.
  auto for_each_block = [&](const float* cache, auto visit) {
    for (size_t position = begin; position < end;) {
      const size_t count = std::min(shape_.block_size - position % shape_.block_size, end - position);
      const Rows rows{cache + CacheOffset(token, position, kv_head), count, width, shape_.kv_heads * width};
      for (size_t head = 0; head < group; ++head) visit(head, rows, scores + head * visible + position - begin);
      position += count;
    }
  };

  for (size_t head = 0; head < group; ++head) {
    Rotate(HeadOf(index, kv_head * group + head), token.position, queries + head * width);
  }
  for_each_block(tensors_.key_cache, [&](size_t head, const Rows& keys, float* dots) {
    kernels_.dot_rows(queries + head * width, keys, dots);
  });
  for (size_t head = 0; head < group; ++head) {
    float* row = scores + head * visible;
    totals[head] = kernels_.exponentiate(row, visible, kernels_.largest(row, visible), shape_.scale, row);
  }
  std::fill_n(output, group * width, 0.0f);
  for_each_block(tensors_.value_cache, [&](size_t head, const Rows& values, const float* weights) {
    kernels_.add_rows(weights, values, output + head * width);
  });
  for (size_t head = 0; head < group; ++head) {
    const float inverse = 1 / totals[head];
    for (size_t i = 0; i < width; ++i) output[head * width + i] *= inverse;
  }
}

const float* PagedAttention::HeadOf(size_t token, size_t packed_head) const {
  return tensors_.packed_qkv + (token * (shape_.heads + 2 * shape_.kv_heads) + packed_head) * shape_.head_size;
}

size_t PagedAttention::CacheOffset(const Token& token, size_t position, size_t kv_head) const {
  const size_t slot = token.blocks[position / shape_.block_size] * shape_.block_size + position % shape_.block_size;
  return (slot * shape_.kv_heads + kv_head) * shape_.head_size;
}

// Element i turns with element i + head_size / 2, as Hugging Face's checkpoints expect.
void PagedAttention::Rotate(const float* head, size_t position, float* rotated) const {
  if (tensors_.cos == nullptr) {
    std::copy_n(head, shape_.head_size, rotated);
    return;
  }
  const size_t half = shape_.head_size / 2;
  const float* cos = tensors_.cos + position * half;
  const float* sin = tensors_.sin + position * half;
  for (size_t i = 0; i < half; ++i) rotated[i] = head[i] * cos[i] - head[i + half] * sin[i];
  for (size_t i = 0; i < half; ++i) rotated[i + half] = head[i + half] * cos[i] + head[i] * sin[i];
}

}  // namespace tokenduct::runtime
