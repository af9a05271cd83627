// Reads tensors from a checkpoint's files and converts them to the form that the graph's operators take.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runtime/pages.h"

namespace tokenduct::runtime {

enum class StoredType { kFloat32, kFloat16, kBrainFloat16 };

// A stored tensor, taken as `rows` rows of its weight's width.
struct WeightPart {
  std::string tensor;
  std::filesystem::path file;
  uint64_t offset;
  StoredType type;
  size_t rows;
  // The file holds it column by column.
  bool transposed;
};

// One initializer of the graph: its parts, stacked.
struct WeightRecipe {
  std::string name;
  std::vector<int64_t> shape;
  size_t columns;
  std::vector<WeightPart> parts;
  // 0 for fp32. Otherwise each run of this many columns becomes bytes around 128 and one scale, as MatMulNBits reads
  // them, and the scales are a second initializer, [rows, blocks].
  size_t block_size;
  std::string scales_name;

  size_t Rows() const;
  size_t BlocksPerRow() const { return (columns + block_size - 1) / block_size; }
};

struct Weight {
  Pages values;
  Pages scales;
};

std::vector<Weight> LoadWeights(std::span<const WeightRecipe> recipes, size_t threads);

}  // namespace tokenduct::runtime
