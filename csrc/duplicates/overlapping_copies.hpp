// Detects near copies whose noise is comparable to the distance between independent rows, as it is
// in a table with few columns. No gap then separates a row's copies from its other neighbors.
#pragma once

#include "duplicates/neighbor_sample.hpp"

namespace gbdt {

// Returns a rule that matches rows with equal labels within a radius in `columns`, or a gain of 0.
// `lists` has the neighbors of the anchors in ascending order of distance in `columns`.
RuleScore score_overlapping_copies(const NeighborSample& sample, const NeighborLists& lists,
                                   ColumnMask columns, size_t total_row_count);

}  // namespace gbdt
