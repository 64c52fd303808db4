// A coarse pair is a byte that stores the coarse bins of two features, the first in its low four
// bits. Like a feature bundle, it costs one histogram update.
#pragma once

#include <cstdint>

#include "simd/isa.hpp"
#include "tree/coarse_grid.hpp"

namespace gbdt {

struct CoarseColumn {
  const BinIndex* bins;
  const CoarseBins* coarse_bins;
};

struct CoarsePairKernels {
  // Writes a byte for each of `row_count` rows, rounded up to whole vectors. If `second.bins` is
  // null, the high four bits are zero.
  void (*encode_pair)(CoarseColumn first, CoarseColumn second, size_t row_count, BinIndex* out);
  // Sums 256 joint packed bins into kCoarseBinCount packed bins for each feature, and zeroes them.
  void (*unpack_pair)(uint64_t* joint_bins, uint64_t* first_bins, uint64_t* second_bins);
};
GBDT_DECLARE_KERNELS(CoarsePairKernels);

}  // namespace gbdt
