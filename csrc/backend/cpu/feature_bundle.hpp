// Lossless feature bundling. Features whose rows contain at most 256 distinct combinations of bins
// share one byte, the joint bin, so one histogram update serves all of them. This covers both
// low-cardinality features and mutually exclusive ones, such as a one-hot block.
#pragma once

#include <cstdint>
#include <vector>

#include "binning/binned_matrix.hpp"
#include "runtime/types.hpp"

namespace gbdt {

struct FeatureBundle {
  std::vector<FeatureIndex> features;
  std::vector<std::vector<BinIndex>> decode_tables;  // for each feature, its bin by joint bin
  AlignedBuffer<BinIndex> joint_bins;                // by row; empty if the bundle has one feature
};

// Assigns each dense feature in `features` to one bundle. Unpacking a bundle's histogram has a
// fixed cost, so features are bundled only if that saves time over `typical_row_count` rows.
std::vector<FeatureBundle> find_feature_bundles(const BinnedMatrix& matrix, IndexRange features,
                                                size_t typical_row_count, ThreadPool& pool);

}  // namespace gbdt
