#include "binning/transpose.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kTileSize = 16;
using TileRow = Vec<BinIndex, kTileSize>;

// Returns a[First], b[First], a[First + 1], b[First + 1], ...
template <size_t First, size_t... Lane>
TileRow interleave_lanes(TileRow a, TileRow b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kTileSize)...);
}

// Each perfect shuffle rotates the bits of an element's index by one, so four swap its row and its
// column.
void transpose_tile(const BinIndex* const* columns, size_t first_row, size_t row_stride,
                    BinIndex* out) {
  constexpr auto kAllLanes = std::make_index_sequence<kTileSize>();
  std::array<TileRow, kTileSize> tile;
#pragma GCC unroll 16
  for (size_t i = 0; i < kTileSize; ++i) tile[i] = load<kTileSize>(columns[i] + first_row);
#pragma GCC unroll 4
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    const std::array<TileRow, kTileSize> source = tile;
#pragma GCC unroll 8
    for (size_t i = 0; i < kTileSize / 2; ++i) {
      tile[2 * i] = interleave_lanes<0>(source[i], source[i + kTileSize / 2], kAllLanes);
      tile[2 * i + 1] =
          interleave_lanes<kTileSize / 2>(source[i], source[i + kTileSize / 2], kAllLanes);
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < kTileSize; ++i) store(out + i * row_stride, tile[i]);
}

// The last tile of a row overlaps the previous one. If a row is shorter than a tile, each store
// extends into the next rows, which are written later, and the last rows are copied one by one.
void transpose_columns(std::span<const BinIndex* const> columns, size_t row_count,
                       size_t row_stride, BinIndex* row_major) {
  if (columns.empty()) return;
  const size_t overwritten_rows = (kTileSize - 1) / row_stride;
  const size_t tiled_rows =
      (row_count - std::min(row_count, overwritten_rows)) / kTileSize * kTileSize;
  for (size_t column = 0; column < columns.size(); column += kTileSize) {
    const size_t first_column = std::min(column, std::max(row_stride, kTileSize) - kTileSize);
    std::array<const BinIndex*, kTileSize> tile_columns;
    for (size_t i = 0; i < kTileSize; ++i) {
      tile_columns[i] = columns[std::min(first_column + i, columns.size() - 1)];
    }
    for (size_t row = 0; row < tiled_rows; row += kTileSize) {
      transpose_tile(tile_columns.data(), row, row_stride,
                     row_major + row * row_stride + first_column);
    }
  }
  for (size_t row = tiled_rows; row < row_count; ++row) {
    for (size_t i = 0; i < columns.size(); ++i) row_major[row * row_stride + i] = columns[i][row];
  }
}

constexpr TransposeKernels kTable{transpose_columns};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(TransposeKernels)
