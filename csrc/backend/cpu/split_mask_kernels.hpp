// Evaluates the splits of one tree on a block of binned rows, with one bit for each row.
#pragma once

#include <span>

#include "binning/bin_condition.hpp"
#include "predict/engines/bitmask_kernels.hpp"

namespace gbdt {

// Conditions on one feature that share their shift, so that its bins are loaded and shifted once.
struct ConditionRun {
  uint32_t column = 0;  // an index into the `columns` of compute_split_masks()
  uint32_t threshold_count = 0;
  uint8_t shift = 0;
  const BinBitset* left_bins = nullptr;  // if set, the run is this one categorical condition
};

struct SplitMaskKernels {
  // For each condition of `runs`, writes the mask of the rows that it sends right. `max_left_bins`
  // has an element for each threshold. Reads the kBlockRows bins from `first_row` in each column.
  void (*compute_split_masks)(std::span<const ConditionRun> runs, const BinIndex* max_left_bins,
                              const BinIndex* const* columns, size_t first_row, RowMask* masks);
};
GBDT_DECLARE_KERNELS(SplitMaskKernels);

}  // namespace gbdt
