// Proposes candidate derived features from the columns with the highest gain in an initial trial.
#pragma once

#include "features/derived_features.hpp"
#include "features/linear_term.hpp"
#include "tree/constraints.hpp"

namespace gbdt {

struct CandidateLimits {
  // A model evaluates every input of its linear term, whether or not it is zero.
  static constexpr size_t kMaxSparseLinearCount = 2048;
  static constexpr size_t kMaxSparseLinearProductCount = size_t{1} << 28;  // for the training rows

  size_t max_numeric_column_count = 0;      // inputs of candidate crosses
  size_t max_cross_count = 0;               // crosses kept after screening
  size_t max_categorical_column_count = 0;  // inputs of candidate pairs
  size_t max_pair_count = 0;                // pairs kept after screening
  size_t max_rotation_count = 0;            // of all folds
  // Whether the linear term has low-cardinality inputs, which must be target-encoded only for it.
  bool allows_linear_categories = true;
  bool allows_linear_term = true;
  size_t max_sparse_linear_count = 0;  // mostly-zero inputs of the linear term

  // Target encoding adds one feature per output, so the categorical limits decrease with
  // `output_count`. The linear term keeps many raw columns in memory, and helps little when
  // `row_count` is large.
  CandidateLimits scale_to_dataset(size_t row_count, size_t output_count) const {
    return {.max_numeric_column_count = max_numeric_column_count,
            .max_cross_count = max_cross_count,
            .max_categorical_column_count =
                output_count > max_pair_count
                    ? 0
                    : std::max<size_t>(max_categorical_column_count / output_count, 3),
            .max_pair_count = max_pair_count / output_count,
            .allows_linear_categories = output_count <= 4,
            .allows_linear_term = row_count <= 1'000'000 && output_count <= 100,
            .max_sparse_linear_count = std::min(
                kMaxSparseLinearCount, kMaxSparseLinearProductCount / (row_count * output_count))};
  }
};

// Returns the features that are added without a trial: the date parts of each timestamp column with
// no monotone constraint, and the numeric value of each high-cardinality column of digit strings.
DerivedFeatures propose_unconditional_features(const Schema& schema,
                                               const ColumnConstraints& constraints);

// Proposes crosses, rotations, category pairs and linear inputs. A column with a monotone
// constraint is excluded, and two columns are combined only if they belong to the same interaction
// groups.
DerivedFeatures propose_candidate_features(const BinnedSubset& subset,
                                           std::span<const double> slot_gains,
                                           const ColumnConstraints& constraints,
                                           CandidateLimits limits, uint64_t seed, ThreadPool& pool);

// Keeps the crosses and pairs with the highest gain in a model that included all `candidates`.
// `gains` starts at the slot of the first cross.
DerivedFeatures select_best_candidates(DerivedFeatures candidates, std::span<const double> gains,
                                       CandidateLimits limits);

}  // namespace gbdt
