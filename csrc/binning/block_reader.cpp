#include "binning/block_reader.hpp"

namespace gbdt {

bool BlockReader::are_adjacent(IndexRange column_range, ptrdiff_t value_bytes) const {
  const Column& first = columns_[column_range.begin];
  if (first.type != (value_bytes == sizeof(float) ? NumberType::f32 : NumberType::f64))
    return false;
  for (size_t i = 0; i < column_range.size(); ++i) {
    const Column& column = columns_[column_range.begin + i];
    if (column.type != first.type || column.stride != first.stride ||
        column.row_indices != first.row_indices ||
        reinterpret_cast<uintptr_t>(column.data) !=
            reinterpret_cast<uintptr_t>(first.data) + i * value_bytes)
      return false;
  }
  return true;
}

template <class T>
const T* BlockReader::read_column(size_t column, Tile<T>& tile) {
  if (column >= cached_columns_.begin && column < cached_columns_.end)
    return tile[column - cached_columns_.begin].data();
  // The last tile overlaps the previous one, so that no read goes past the end of a row.
  const size_t end = std::min(column + tile.size(), columns_.size());
  if (end >= tile.size() && are_adjacent({end - tile.size(), end}, sizeof(T))) {
    cached_columns_ = {end - tile.size(), end};
    columns_[cached_columns_.begin].read_tile(block_, tile.data());
  } else {
    cached_columns_ = {column, column + 1};
    columns_[column].read(block_, tile[0].data());
  }
  return tile[column - cached_columns_.begin].data();
}

void BlockReader::map_to_bins(const BinMapper& mapper, size_t column, BinIndex* bins) {
  if (columns_[column].fits_float32()) {
    mapper.map_to_bins(read_column<float>(column, float_tile_), block_.size(), bins);
  } else {
    mapper.map_to_bins(read_column<double>(column, double_tile_), block_.size(), bins);
  }
}

}  // namespace gbdt
