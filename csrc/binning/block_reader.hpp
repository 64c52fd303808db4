// Bins the columns of one block of rows. It is fastest if the columns are requested in order.
//
// In a row-major table, each value of a column costs a separate load and often a cache miss.
// Adjacent columns are therefore read together as a tile, and transposed in registers.
#pragma once

#include <span>

#include "binning/bin_mapper.hpp"

namespace gbdt {

class BlockReader {
 public:
  BlockReader(std::span<const Column> columns, IndexRange block)
      : columns_(columns), block_(block) {}

  void map_to_bins(const BinMapper& mapper, size_t column, BinIndex* bins);

 private:
  template <class T>
  using Tile = std::array<Block<T>, kTileBytes / sizeof(T)>;

  template <class T>
  const T* read_column(size_t column, Tile<T>& tile);
  // Whether the columns are floating-point values of `value_bytes` that are contiguous in each row.
  bool are_adjacent(IndexRange column_range, ptrdiff_t value_bytes) const;

  std::span<const Column> columns_;
  IndexRange block_;
  IndexRange cached_columns_;  // the columns in the tile
  union {
    Tile<float> float_tile_;
    Tile<double> double_tile_;
  };
};

}  // namespace gbdt
