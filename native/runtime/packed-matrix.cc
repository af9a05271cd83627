#include "runtime/packed-matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/quantize.h"

namespace tokenduct::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

template <int kBits>
void PackRow(const float* row, size_t columns, size_t lane, uint8_t* block) {
  for (size_t start = 0; start < columns; start += BlockColumns(kBits), block += BlockBytes(kBits)) {
    int8_t levels[BlockColumns(kBits)] = {};
    const float scale = QuantizeBlock(row + start, std::min(BlockColumns(kBits), columns - start), kBits, levels);
    const uint16_t short_scale = std::bit_cast<uint32_t>(scale) >> 16;
    std::memcpy(block + lane * sizeof short_scale, &short_scale, sizeof short_scale);
    for (size_t group = 0; group < BlockGroups(kBits); ++group) {
      uint32_t cell = 0;
      for (size_t i = 0; i < CellColumns(kBits); ++i) {
        cell |= (levels[group * CellColumns(kBits) + i] & ((1u << kBits) - 1)) << ShiftInCell(i, kBits);
      }
      std::memcpy(block + CellOffset(lane, group), &cell, sizeof cell);
    }
  }
}

template <int kBits>
void UnpackLane(const uint8_t* tile, size_t lane, size_t columns, float* out) {
  for (size_t start = 0; start < columns; start += BlockColumns(kBits), tile += BlockBytes(kBits)) {
    int16_t levels[BlockColumns(kBits)];
    const float scale = UnpackBlock<kBits>(tile, lane, levels);
    for (size_t i = 0; i < std::min(BlockColumns(kBits), columns - start); ++i) out[start + i] = levels[i] * scale;
  }
}

void PackFloats(const float* row, size_t columns, size_t lane, uint8_t* tile) {
  for (size_t i = 0; i < columns; ++i)
    std::memcpy(tile + i * kPackedGroupBytes + lane * sizeof(float), row + i, sizeof(float));
}

void UnpackFloats(const uint8_t* tile, size_t lane, size_t columns, float* out) {
  for (size_t i = 0; i < columns; ++i)
    std::memcpy(out + i, tile + i * kPackedGroupBytes + lane * sizeof(float), sizeof(float));
}

}  // namespace

size_t PackedBytes(size_t rows, size_t columns, int bits) {
  if (bits == 32) return DivideUp(rows, kPackedTileRows) * columns * kPackedGroupBytes;
  return DivideUp(rows, kPackedTileRows) * DivideUp(columns, BlockColumns(bits)) * BlockBytes(bits);
}

void PackRows(const float* rows, size_t count, size_t columns, int bits, uint8_t* out) {
  const size_t tile_bytes = PackedBytes(1, columns, bits);
  if (count % kPackedTileRows != 0) std::memset(out + count / kPackedTileRows * tile_bytes, 0, tile_bytes);
  const auto pack = bits == 32 ? PackFloats : bits == 8 ? PackRow<8> : PackRow<4>;
  for (size_t row = 0; row < count; ++row) {
    pack(rows + row * columns, columns, row % kPackedTileRows, out + row / kPackedTileRows * tile_bytes);
  }
}

void UnpackRow(const uint8_t* matrix, size_t row, size_t columns, int bits, float* out) {
  const uint8_t* tile = matrix + row / kPackedTileRows * PackedBytes(1, columns, bits);
  const auto unpack = bits == 32 ? UnpackFloats : bits == 8 ? UnpackLane<8> : UnpackLane<4>;
  unpack(tile, row % kPackedTileRows, columns, out);
}

}  // namespace tokenduct::runtime
