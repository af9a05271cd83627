// Causal attention over a ragged batch, whose keys and values live in blocks of a shared cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/float-kernels.h"

namespace tokenduct::runtime {

struct AttentionShape {
  size_t heads;
  size_t kv_heads;
  size_t head_size;
  size_t block_size;
  // A token sees this many positions, its own included. 0 is all of them.
  size_t window;
  float scale;
};

struct AttentionTensors {
  // [tokens, (heads + 2 * kv_heads) * head_size]
  const float* packed_qkv;
  // [blocks, block_size, kv_heads, head_size]
  float* key_cache;
  float* value_cache;
  // [sequences + 1]: where each sequence's new tokens start.
  const int32_t* cumulative_lengths;
  // [sequences]: how many of each sequence's tokens the cache already holds.
  std::span<const int32_t> past_lengths;
  // [sequences, table_width]
  const int32_t* block_table;
  size_t table_width;
  // [positions, head_size / 2], or null for a model without rotary positions.
  const float* cos;
  const float* sin;
  // [tokens, heads * head_size]
  float* output;
};

// One layer's attention for one step. Every index in the tensors has been checked by Decoder.
class PagedAttention {
 public:
  // Writes the new keys and values to the cache, so that tasks only read it.
  PagedAttention(const AttentionShape& shape, const AttentionTensors& tensors, const FloatKernels& kernels);

  // A task is one token's query heads that share a key head. Tasks may run in any order, on any threads, and a
  // task's result does not depend on what else is in the batch.
  size_t TaskCount() const { return tokens_.size() * shape_.kv_heads; }
  void RunTask(size_t task) const;

 private:
  struct Token {
    size_t position;
    const int32_t* blocks;
  };

  const float* HeadOf(size_t token, size_t packed_head) const;
  size_t CacheOffset(const Token& token, size_t position, size_t kv_head) const;
  void Rotate(const float* head, size_t position, float* rotated) const;

  const AttentionShape shape_;
  const AttentionTensors tensors_;
  const FloatKernels& kernels_;
  std::vector<Token> tokens_;
};

}  // namespace tokenduct::runtime
