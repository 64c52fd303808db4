// Proposes arithmetic features of two numeric columns: crosses and rotations (see
// features/derived_features.hpp).
#pragma once

#include "params/feature_constraints.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt {

// Whether the two columns belong to exactly the same interaction groups.
bool can_interact(const ColumnConstraints& constraints, ColumnIndex left_column,
                  ColumnIndex right_column);

// Returns the crosses of each pair among the first `max_column_count` of `columns` that have at
// least 3 distinct values.
std::vector<ArithmeticNode> propose_crosses(const BinnedSubset& subset,
                                            std::span<const ColumnIndex> columns,
                                            size_t max_column_count,
                                            const ColumnConstraints& constraints);

// Returns `rotation_count` rotations, or none if no two of `columns` can be combined. A pair of
// columns is sampled in proportion to the product of their `column_gains`, which must be positive.
std::vector<ArithmeticNode> sample_rotations(const BinnedSubset& subset,
                                             std::span<const ColumnIndex> columns,
                                             std::span<const double> column_gains,
                                             const ColumnConstraints& constraints,
                                             size_t rotation_count, uint64_t seed);

}  // namespace gbdt
