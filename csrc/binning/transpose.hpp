// Converts column-major bins to row-major bins.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/types.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct TransposeKernels {
  // Copies columns[i][row] to row_major[row * row_stride + i] for each row below `row_count`. The
  // remaining bytes of each row are unspecified. Nothing is written past the last row.
  void (*transpose_columns)(std::span<const BinIndex* const> columns, size_t row_count,
                            size_t row_stride, BinIndex* row_major);
};
GBDT_DECLARE_KERNELS(TransposeKernels);

}  // namespace gbdt
