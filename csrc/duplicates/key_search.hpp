// Searches for a key: the columns that are constant within an entity, or among copies of a row.
#pragma once

#include "duplicates/neighbor_sample.hpp"

namespace gbdt {

struct KeyScores {
  // Scored against the rows that are nearest in all columns, with kMaxLabelRatio.
  RuleScore strong;
  // Scored against the rows that share the most values, with kMaxWeakLabelRatio.
  RuleScore weak;
  // The strong score of all the columns, which match only in exact copies.
  RuleScore exact{};
};

KeyScores find_best_keys(const NeighborSample& sample, size_t total_row_count);

}  // namespace gbdt
