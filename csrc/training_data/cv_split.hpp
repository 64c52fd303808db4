// Splits rows into training and validation sets, stratified by class and without dividing a group.
#pragma once

#include <cstdint>
#include <vector>

#include "data/label_info.hpp"
#include "runtime/types.hpp"

namespace gbdt {

struct CVSplit {
  std::vector<RowIndex> training_rows;
  std::vector<RowIndex> validation_rows;
  bool has_validation_rows = true;  // on any worker
};

// Holds out about `validation_fraction` of each class at random. Every class keeps at least one
// training row. `groups` may be empty. Collective.
CVSplit make_holdout_split(const LabelInfo& label_info, const RowGroups& groups,
                           double validation_fraction, uint64_t seed);

// Returns up to `fold_count` splits with disjoint validation sets. A class whose rows are all in
// one fold is never held out. `groups` may be empty. Collective.
std::vector<CVSplit> make_kfold_splits(const LabelInfo& label_info, const RowGroups& groups,
                                       size_t fold_count, uint64_t seed);

}  // namespace gbdt
