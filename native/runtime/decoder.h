// One model in one ONNX Runtime session, with the KV cache that the session updates in place.
// The names of the graph's inputs and outputs are those that src/engines/onnx/decoder-graph.ts gives them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/attention-operator.h"
#include "runtime/ort.h"
#include "runtime/pages.h"
#include "runtime/weights.h"

namespace tokenduct::runtime {

struct DecoderShape {
  size_t layers;
  size_t kv_heads;
  size_t head_size;
  size_t vocab_size;
  size_t max_positions;
  size_t blocks;
  size_t block_size;
};

// The new tokens of several sequences, end to end.
struct RaggedBatch {
  std::span<const int32_t> ids;
  // [sequences + 1]
  std::span<const int32_t> cumulative_lengths;
  // [sequences]
  std::span<const int32_t> past_lengths;
  // [sequences, any width]
  std::span<const int32_t> block_table;
  // The indices into `ids` whose logits are wanted.
  std::span<const int32_t> logit_rows;
};

class Decoder {
 public:
  // ort::Load must have succeeded.
  Decoder(std::string_view graph, std::span<const WeightRecipe> weights, const DecoderShape& shape, size_t threads,
          const FloatKernels& kernels);

  void Forward(const RaggedBatch& batch);

  // The logits for `logit_rows[row]` of the last batch. The caller may overwrite them.
  std::span<float> Logits(size_t row);

 private:
  void CreateSession(std::string_view graph, std::span<const WeightRecipe> recipes, size_t threads);
  void BindCache();
  void Validate(const RaggedBatch& batch) const;

  // Each member may refer to those above it.
  const DecoderShape shape_;
  const ort::Owned<OrtEnv> environment_;
  const AttentionOperator attention_;
  std::vector<Pages> cache_;
  std::vector<int32_t> positions_;
  std::vector<float> logits_;
  size_t logit_rows_ = 0;
  ort::Owned<OrtSession> session_;
  ort::Owned<OrtIoBinding> binding_;
};

}  // namespace tokenduct::runtime
