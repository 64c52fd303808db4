// Random stages for ordered target statistics. A stage is a random subset of the rows, and each row
// is encoded using only the rows of earlier stages.
#pragma once

#include "data/label_info.hpp"
#include "runtime/buckets.hpp"

namespace gbdt {

inline constexpr size_t kStageCount = 64;

// Samples a stage in [0, kStageCount) for each row, or for each group if `groups` is not empty.
// Returns the local rows bucketed by stage.
BucketIndex assign_stages(const RowDistribution& row_distribution, const RowGroups& groups,
                          uint64_t seed);

}  // namespace gbdt
