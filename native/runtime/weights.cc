#include "runtime/weights.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <fstream>
#include <future>
#include <stdexcept>

namespace tokenduct::runtime {
namespace {

// Rows converted at a time: few enough to stay in cache, and enough to use whole cache lines of a transposed tensor.
constexpr size_t kTileRows = 32;
constexpr uint32_t kMagnitudeBits = 0x7fffffff;
constexpr uint32_t kInfinityBits = 0x7f800000;

float FromBrainFloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float FromFloat16(uint16_t bits) {
  // The product moves the exponent to fp32's bias, and normalises subnormals on the way.
  const uint32_t magnitude = bits & 0x7fffu;
  const uint32_t finite = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude << 13) * 0x1p112f);
  return std::bit_cast<float>((magnitude >= 0x7c00u ? kInfinityBits : finite) | (bits & 0x8000u) << 16);
}

float FromFloat32(float value) { return value; }

// Magnitudes order as their bits do, and an integer maximum vectorises where a floating one may not.
float LargestMagnitude(const float* values, size_t count) {
  int32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    largest = std::max(largest, static_cast<int32_t>(std::bit_cast<uint32_t>(values[i]) & kMagnitudeBits));
  }
  return std::bit_cast<float>(largest);
}

void QuantizeRow(const float* row, const WeightRecipe& recipe, uint8_t* bytes, float* scales) {
  for (size_t start = 0; start < recipe.columns; start += recipe.block_size) {
    const size_t count = std::min(recipe.block_size, recipe.columns - start);
    // The floor keeps the inverse finite for a block of zeros.
    const float scale = std::max(LargestMagnitude(row + start, count), 1e-20f) / 127;
    const float inverse = 1 / scale;
    for (size_t i = start; i < start + count; ++i) bytes[i] = static_cast<int32_t>(row[i] * inverse + 128.5f);
    std::memset(bytes + start + count, 128, recipe.block_size - count);
    *scales++ = scale;
  }
}

void StoreRows(const float* tile, size_t rows, size_t first_row, const WeightRecipe& recipe, Weight& weight) {
  if (recipe.block_size == 0) {
    std::copy_n(tile, rows * recipe.columns, weight.values.As<float>() + first_row * recipe.columns);
    return;
  }
  for (size_t row = 0; row < rows; ++row) {
    const size_t block = (first_row + row) * recipe.BlocksPerRow();
    QuantizeRow(tile + row * recipe.columns, recipe, weight.values.As<uint8_t>() + block * recipe.block_size,
                weight.scales.As<float>() + block);
  }
}

[[noreturn]] void Damaged(const WeightPart& part, const char* problem) {
  const std::u8string file = part.file.u8string();
  throw std::runtime_error(std::string(file.begin(), file.end()) + " is damaged: tensor " + part.tensor + problem +
                           ". Delete the file and download it again");
}

template <typename Stored, float (*Widen)(Stored)>
void ConvertPart(const WeightPart& part, size_t first_row, const WeightRecipe& recipe, Weight& weight) {
  const size_t columns = recipe.columns;
  std::ifstream file(part.file, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(part.offset));
  std::vector<Stored> stored;
  auto read = [&](size_t rows) {
    stored.resize(rows * columns);
    if (!file.read(reinterpret_cast<char*>(stored.data()), stored.size() * sizeof(Stored))) {
      Damaged(part, " cannot be read to its end");
    }
  };

  if (part.transposed) read(part.rows);
  std::vector<float> tile(std::min(kTileRows, part.rows) * columns);
  for (size_t start = 0; start < part.rows; start += kTileRows) {
    const size_t rows = std::min(kTileRows, part.rows - start);
    if (part.transposed) {
      for (size_t column = 0; column < columns; ++column) {
        const Stored* run = &stored[column * part.rows + start];
        for (size_t row = 0; row < rows; ++row) tile[row * columns + column] = Widen(run[row]);
      }
    } else {
      read(rows);
      for (size_t i = 0; i < stored.size(); ++i) tile[i] = Widen(stored[i]);
    }
    if (std::bit_cast<uint32_t>(LargestMagnitude(tile.data(), rows * columns)) >= kInfinityBits) {
      Damaged(part, " holds values that are not finite");
    }
    StoreRows(tile.data(), rows, first_row + start, recipe, weight);
  }
}

Weight LoadWeight(const WeightRecipe& recipe) {
  Weight weight;
  size_t elements = 1;
  for (int64_t extent : recipe.shape) elements *= extent;
  const size_t row_width = recipe.block_size == 0 ? recipe.columns : recipe.BlocksPerRow() * recipe.block_size;
  if (elements != recipe.Rows() * row_width) throw std::invalid_argument(recipe.name + " does not fill its shape");
  weight.values = Pages(elements * (recipe.block_size == 0 ? sizeof(float) : 1));
  if (recipe.block_size != 0) weight.scales = Pages(elements / recipe.block_size * sizeof(float));

  size_t first_row = 0;
  for (const WeightPart& part : recipe.parts) {
    const auto convert = part.type == StoredType::kFloat32   ? ConvertPart<float, FromFloat32>
                         : part.type == StoredType::kFloat16 ? ConvertPart<uint16_t, FromFloat16>
                                                             : ConvertPart<uint16_t, FromBrainFloat16>;
    convert(part, first_row, recipe, weight);
    first_row += part.rows;
  }
  return weight;
}

}  // namespace

size_t WeightRecipe::Rows() const {
  size_t rows = 0;
  for (const WeightPart& part : parts) rows += part.rows;
  return rows;
}

std::vector<Weight> LoadWeights(std::span<const WeightRecipe> recipes, size_t threads) {
  std::vector<Weight> weights(recipes.size());
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < recipes.size(); i = next++) weights[i] = LoadWeight(recipes[i]);
  };
  // These futures join when destroyed, so a failure leaves no thread writing to `weights`.
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (auto& helper : helpers) helper.get();
  return weights;
}

}  // namespace tokenduct::runtime
