// Target encoding of high-cardinality categorical columns. Each category is encoded as its Newton
// step from the base scores, for each output, followed by its count of rows or groups.
//
// A training row's encoding must not depend on its own label, or the trees would overfit that
// leakage. Rows are therefore assigned at random to 64 stages, and each is encoded from the earlier
// stages only (ordered target statistics, Prokhorenkova et al. 2018). All rows of a group or query
// are in one stage. At inference, the encoding uses all training rows. So does the encoding of a
// training row in a frequent category: a single value lets trees isolate the category.
//
// Text columns are encoded after the categorical columns: see features/text_encoder.hpp.
#pragma once

#include <vector>

#include "features/encoding_targets.hpp"
#include "loss/loss.hpp"
#include "model/model.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt {

inline bool needs_target_encoding(const BinnedDataset& dataset) {
  return !dataset.high_cardinality_columns.empty() || !dataset.text_columns.empty();
}

class TargetEncoder {
 public:
  // A CategoryLookupNode for each of the dataset's `high_cardinality_columns`, then a TextScoreNode
  // for each informative text column.
  std::vector<Node> nodes;
  // The outputs of `nodes` for the training rows, as ordered target statistics.
  TableView ordered_values;
  // The same outputs computed without each row, or its group. Requires `include_leave_one_out`.
  TableView leave_one_out_values;

  // `loss` must be prepared at `base_scores`.
  TargetEncoder(const BinnedSubset& subset, const Loss& loss, const ScoreMatrix& base_scores,
                uint64_t seed, ThreadPool& pool, bool include_leave_one_out = false);

  // The slot of the first output of `nodes`, which follows the input and derived columns.
  size_t first_slot() const { return first_slot_; }

  // Returns the inference-time outputs of `nodes` for the rows of `dataset`.
  TableView transform_dataset(const BinnedDataset& dataset, ThreadPool& pool) const;

  // Appends `encoded_values`, which are outputs of `nodes`, to `matrix`. They are binned with the
  // thresholds of `ordered_values`.
  void append_features(const TableView& encoded_values, BinnedMatrix& matrix,
                       ThreadPool& pool) const {
    matrix.append_features(encoded_values, first_slot_, features_, pool);
  }

 private:
  void fit_category_lookups(const BinnedSubset& subset, const LabelInfo& label_info,
                            const EncodingTargets& targets, uint64_t seed, ThreadPool& pool,
                            bool include_leave_one_out);
  void fit_thresholds(const RowDistribution& row_distribution, size_t max_bins, ThreadPool& pool);

  size_t first_slot_;
  std::vector<Feature> features_;
};

}  // namespace gbdt
