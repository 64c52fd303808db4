// Builds the training and validation subsets of each fold of a CVBooster.
#pragma once

#include <algorithm>
#include <deque>

#include "training_data/binned_subset.hpp"

namespace gbdt {

// The training and validation rows of each fold. "oof" stands for out-of-fold.
struct CVFolds {
  std::deque<TrainValidationSets> subsets;
  // The concatenated validation rows of all folds, as indices into the training input.
  std::vector<RowIndex> oof_row_indices{};
  std::vector<size_t> oof_offsets{};   // by fold: its first position in `oof_row_indices`
  LabelInfo oof_labels = LabelInfo();  // set only if there are several folds
  std::vector<bool> random_cuts{};     // by fold; if not empty, overrides the parameter
};

// With fewer rows, a single holdout is too noisy to justify the training rows that it removes.
inline constexpr size_t kMinSingleHoldoutRowCount = 100;

inline double get_default_holdout_fraction(size_t row_count) {
  return std::clamp(500 / static_cast<double>(row_count), 0.1, 0.2);
}

// Whether a split has at least 3/4 of the largest training set. A model that is trained on a
// smaller one, such as an early split of a time series, is too weak to average with the others.
inline bool is_main_split(size_t training_row_count, size_t max_training_row_count) {
  return 4 * training_row_count >= 3 * max_training_row_count;
}

// Throws InputError if a split has an empty side, or a row index that is not below `row_count`.
void validate_splits(std::span<const CVSplit> splits, size_t row_count);

// Returns one split that holds out a random `validation_fraction` of `full_set`. If no row can be
// held out, throws InputError if `is_required`, and otherwise returns no split.
std::vector<CVSplit> make_random_holdout(const BinnedSubset& full_set, double validation_fraction,
                                         bool is_required, uint64_t seed);

// Returns one fold per split. If `splits` is empty, returns a single fold that trains on `full_set`
// and is validated on `validation_set`, if that is set.
CVFolds make_folds(const TrainingInput& input, BinnedSubset full_set,
                   std::span<const CVSplit> splits, std::optional<BinnedSubset> validation_set,
                   ThreadPool& pool);

}  // namespace gbdt
