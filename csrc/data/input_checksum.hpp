// Detects a stream that yields different rows, or a different row order, on a later pass.
#pragma once

#include "data/input_table.hpp"

namespace gbdt {

// Returns a hash of each value with its column and row index, summed modulo 2^64. The sum over a
// stream's batches is independent of their sizes. `first_row` is the offset of `batch` in the
// stream.
uint64_t compute_checksum(const InputTable& batch, size_t first_row, ThreadPool& pool);

}  // namespace gbdt
