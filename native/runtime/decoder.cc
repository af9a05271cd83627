#include "runtime/decoder.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tokenduct::runtime {
namespace {

using ort::api;
using ort::Check;

template <typename... Extents>
ort::Shape ShapeFrom(Extents... extents) {
  return {static_cast<int64_t>(extents)...};
}

bool AllBelow(std::span<const int32_t> values, size_t limit) {
  return std::all_of(values.begin(), values.end(), [&](int32_t value) { return static_cast<size_t>(value) < limit; });
}

void Require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("invalid batch: ") + problem);
}

// Loading frees copies of the weights amid allocations that stay, and glibc keeps such holes unless asked.
void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

Decoder::Decoder(std::string_view graph, std::span<const WeightRecipe> weights, const DecoderShape& shape,
                 size_t threads, const FloatKernels& kernels)
    : shape_(shape),
      environment_(ort::Create<OrtEnv>(api().CreateEnv, ort::kLogFatalOnly, "tokenduct")),
      attention_(kernels) {
  Check(api().DisableTelemetryEvents(environment_.get()));
  CreateSession(graph, weights, threads);
  ReturnFreedMemory();
  BindCache();
}

void Decoder::CreateSession(std::string_view graph, std::span<const WeightRecipe> recipes, size_t threads) {
  // The session copies the weights, so ours last only as long as this call.
  const std::vector<Weight> weights = LoadWeights(recipes, threads);
  auto options = ort::Create<OrtSessionOptions>(api().CreateSessionOptions);
  Check(api().SetIntraOpNumThreads(options.get(), static_cast<int>(threads)));
  // Threads spin between the operators of a step, and sleep as soon as it ends.
  Check(api().AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
  // It would keep a memory plan for each shape of batch that it ever saw.
  Check(api().DisableMemPattern(options.get()));
  attention_.AddTo(options.get());

  auto supply = [&](const std::string& name, const Pages& data, int type, const ort::Shape& shape) {
    const auto tensor = ort::View(data.As<void>(), type, shape);
    const char* names[] = {name.c_str()};
    const OrtValue* tensors[] = {tensor.get()};
    Check(api().AddExternalInitializers(options.get(), names, tensors, 1));
  };
  for (size_t i = 0; i < recipes.size(); ++i) {
    const WeightRecipe& recipe = recipes[i];
    supply(recipe.name, weights[i].values, recipe.block_size == 0 ? ort::kFloat32 : ort::kUint8, recipe.shape);
    if (recipe.block_size != 0) {
      supply(recipe.scales_name, weights[i].scales, ort::kFloat32, ShapeFrom(recipe.Rows(), recipe.BlocksPerRow()));
    }
  }
  session_ = ort::Create<OrtSession>(api().CreateSessionFromArray, environment_.get(), graph.data(), graph.size(),
                                     options.get());
}

void Decoder::BindCache() {
  binding_ = ort::Create<OrtIoBinding>(api().CreateIoBinding, session_.get());
  const ort::Shape shape = ShapeFrom(shape_.blocks, shape_.block_size, shape_.kv_heads, shape_.head_size);
  for (size_t layer = 0; layer < shape_.layers; ++layer) {
    for (const char* kind : {"key_cache.", "value_cache."}) {
      cache_.emplace_back(shape_.blocks * shape_.block_size * shape_.kv_heads * shape_.head_size * sizeof(float));
      const auto tensor = ort::View(cache_.back().As<float>(), ort::kFloat32, shape);
      const std::string name = kind + std::to_string(layer);
      Check(api().BindInput(binding_.get(), name.c_str(), tensor.get()));
      Check(api().BindOutput(binding_.get(), (name + ".updated").c_str(), tensor.get()));
    }
  }
}

// The attention kernels of every device index memory with these numbers unchecked.
void Decoder::Validate(const RaggedBatch& batch) const {
  const size_t sequences = batch.past_lengths.size();
  const auto starts = batch.cumulative_lengths;
  Require(sequences > 0 && starts.size() == sequences + 1 && batch.block_table.size() % sequences == 0,
          "its arrays disagree on the number of sequences");
  Require(starts.front() == 0 && static_cast<size_t>(starts.back()) == batch.ids.size(),
          "lengths do not cover the ids");
  Require(AllBelow(batch.ids, shape_.vocab_size), "an id is outside the vocabulary");
  Require(AllBelow(batch.block_table, shape_.blocks), "a block is outside the cache");
  Require(AllBelow(batch.logit_rows, batch.ids.size()), "a logit row is outside the batch");
  const size_t capacity = std::min(shape_.max_positions, batch.block_table.size() / sequences * shape_.block_size);
  for (size_t i = 0; i < sequences; ++i) {
    Require(starts[i + 1] > starts[i] && batch.past_lengths[i] >= 0, "a length is out of range");
    Require(static_cast<size_t>(batch.past_lengths[i]) + (starts[i + 1] - starts[i]) <= capacity,
            "a sequence outgrows its blocks or the context");
  }
}

void Decoder::Forward(const RaggedBatch& batch) {
  Validate(batch);
  const size_t sequences = batch.past_lengths.size();
  positions_.clear();
  for (size_t i = 0; i < sequences; ++i) {
    const int32_t count = batch.cumulative_lengths[i + 1] - batch.cumulative_lengths[i];
    for (int32_t offset = 0; offset < count; ++offset) positions_.push_back(batch.past_lengths[i] + offset);
  }

  auto bind = [&](const char* name, std::span<const int32_t> values, const ort::Shape& shape) {
    Check(api().BindInput(binding_.get(), name, ort::View(values.data(), ort::kInt32, shape).get()));
  };
  bind("ids", batch.ids, ShapeFrom(batch.ids.size()));
  bind("positions", positions_, ShapeFrom(positions_.size()));
  bind("cumulative_lengths", batch.cumulative_lengths, ShapeFrom(sequences + 1));
  bind("past_lengths", batch.past_lengths, ShapeFrom(sequences));
  bind("block_table", batch.block_table, ShapeFrom(sequences, batch.block_table.size() / sequences));
  bind("logit_rows", batch.logit_rows, ShapeFrom(batch.logit_rows.size()));

  logit_rows_ = 0;
  const size_t rows = batch.logit_rows.size();
  logits_.resize(std::max(logits_.size(), rows * shape_.vocab_size));
  const auto logits = ort::View(logits_.data(), ort::kFloat32, ShapeFrom(rows, shape_.vocab_size));
  Check(api().BindOutput(binding_.get(), "logits", logits.get()));
  Check(api().RunWithBinding(session_.get(), nullptr, binding_.get()));
  logit_rows_ = rows;
}

std::span<float> Decoder::Logits(size_t row) {
  if (row >= logit_rows_) throw std::out_of_range("the last batch has no such row of logits");
  return {logits_.data() + row * shape_.vocab_size, shape_.vocab_size};
}

}  // namespace tokenduct::runtime
