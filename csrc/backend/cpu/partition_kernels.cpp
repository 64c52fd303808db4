#include "backend/cpu/row_partitioner.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Uses scalar loads, because gather instructions are no faster. The loads are independent, so their
// cache misses overlap.
[[gnu::always_inline]] inline void gather_bins(const BinIndex* __restrict bins, size_t stride,
                                               const uint16_t* __restrict row_offsets,
                                               size_t row_count, BinIndex* __restrict out) {
#pragma GCC unroll 8
  for (size_t i = 0; i < row_count; ++i) {
    BinIndex bin = bins[row_offsets[i] * stride];
    asm("" : "+r"(bin));  // prevents the compiler from assembling vectors one byte at a time
    out[i] = bin;
  }
}

uint64_t compute_left_mask(Bytes bins, const BinCondition& condition) {
  if (condition.uses_bitset) return to_bitmask(test_bitset(bins, condition.left_bins.bits.data()));
  return to_bitmask(bins + condition.shift <= condition.max_left_bin);
}

size_t partition_rows(std::span<uint16_t> row_offsets, const RowPartitioner::SplitColumn& column,
                      uint16_t* scratch) {
  constexpr size_t kVectorWidth = kLanes<BinIndex>;
  constexpr size_t kChunkRows = 1024;
  const BinCondition local_condition = column.condition;  // a copy, which the stores cannot alias
  uint16_t* left = row_offsets.data();
  uint16_t* right = scratch;
  alignas(64) BinIndex gathered_bins[kChunkRows];
  for (size_t first = 0; first < row_offsets.size(); first += kChunkRows) {
    const uint16_t* chunk = &row_offsets[first];
    const size_t row_count = std::min(kChunkRows, row_offsets.size() - first);
    const BinIndex* chunk_bins = gathered_bins;
    if (column.stride != 1) {
      gather_bins(column.bins, column.stride, chunk, row_count, gathered_bins);
    } else if (static_cast<size_t>(chunk[row_count - 1] - chunk[0]) >= row_count) {
      gather_bins(column.bins, 1, chunk, row_count, gathered_bins);
    } else {
      chunk_bins = column.bins + chunk[0];  // the rows are consecutive
    }
    size_t i = 0;
    for (; i + kVectorWidth <= row_count; i += kVectorWidth) {
      compress_partition(chunk + i, compute_left_mask(load(chunk_bins + i), local_condition), left,
                         right);
    }
    if (i < row_count) {
      compress_partition_tail(chunk + i, compute_left_mask(load(chunk_bins + i), local_condition),
                              row_count - i, left, right);
    }
  }
  std::memcpy(left, scratch, (right - scratch) * sizeof(uint16_t));
  return left - row_offsets.data();
}

void fill_sequence(std::span<uint16_t> row_offsets) {
  uint16_t next_offset = 0;
  for (uint16_t& offset : row_offsets) offset = next_offset++;
}

void widen_offsets(std::span<const uint16_t> row_offsets, RowIndex first_row,
                   RowIndex* __restrict out) {
  for (size_t i = 0; i < row_offsets.size(); ++i) out[i] = first_row + row_offsets[i];
}

constexpr PartitionKernels kTable{partition_rows, fill_sequence, widen_offsets};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(PartitionKernels)
