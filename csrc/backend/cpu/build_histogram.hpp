// The hottest loop of training: adds rows' packed gradients to a feature group's packed bins.
#pragma once

#include <span>

#include "backend/cpu/feature_group.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Adds at most QuantizedGradients::kMaxBlockRows `rows` to `packed_bins`, and unpacks the feature
// bundles. Writes the outliers' row indices to `outlier_rows` and returns their count. Reads up to
// QuantizedGradients::get_lookahead() indices past the end of `rows`. A tree's root must be
// accumulated before its other nodes, because it writes the group's inline gradients.
size_t accumulate_packed_bins(GroupRows group_rows, std::span<const RowIndex> rows,
                              const uint64_t* packed_gradients, uint64_t* packed_bins,
                              RowIndex* outlier_rows, bool is_root);

}  // namespace gbdt
