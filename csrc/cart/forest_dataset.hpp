// The training data that all trees of a forest or of AdaBoost share: binned rows and their labels.
#pragma once

#include <vector>

#include "runtime/assert.hpp"
#include "runtime/types.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt {

class ForestDataset {
 public:
  // Keeps only the rows of positive weight. If `init_model` is not null, its schema is reused.
  ForestDataset(const TrainingInput& input, const SharedParameters& parameters,
                const Model* init_model, ThreadPool& pool);

  const Schema& schema() const { return *subset_.dataset.schema; }
  const LabelInfo& label_info() const { return subset_.label_info; }
  const RowGroups& groups() const { return subset_.groups; }
  const BinnedMatrix& binned_matrix() const { return subset_.dataset.matrix; }
  size_t row_count() const { return label_info().row_count; }

  // A row's labels are one class index, or output_count() regression targets.
  bool has_class_labels() const { return label_info().class_count > 0; }
  size_t output_count() const {
    return has_class_labels() ? label_info().class_count : label_info().labels.size();
  }
  const double* get_row_labels(size_t row) const {
    return &labels_[row * label_info().labels.size()];
  }
  size_t get_class(size_t row) const {
    GBDT_ASSERT(has_class_labels());
    return static_cast<size_t>(*get_row_labels(row));
  }

  // A constant column has no feature. A column with many bins or many categories has several.
  std::span<const FeatureIndex> get_column_features(size_t column) const {
    return column_features_[column];
  }

  bool has_sparse_features() const { return has_sparse_features_; }
  // The bins of the dense features, and of the sparse ones with the most entries, also have a
  // row-major copy, which is faster to read for the few rows of a deep node.
  bool has_row_major_copy(size_t feature) const {
    return row_major_offsets_[feature] != kNoRowMajorCopy;
  }
  size_t row_stride() const { return row_stride_; }
  const BinIndex* get_row_major_bins(size_t feature) const {
    return &row_major_bins_[row_major_offsets_[feature]];
  }
  BinIndex get_bin(size_t row, size_t feature) const;
  // Like get_bin, for a row that a tree was not trained on. Its target-encoded features then use
  // all the other rows, as those of a new row would.
  BinIndex get_out_of_bag_bin(size_t row, size_t feature) const {
    const size_t first_encoded_feature =
        binned_matrix().features().size() - leave_one_out_matrix_.features().size();
    if (feature < first_encoded_feature) return get_bin(row, feature);
    return leave_one_out_matrix_.get_dense_bins(feature - first_encoded_feature)[row];
  }

  // The model nodes that compute the target-encoded features: category lookups and text scores.
  std::span<const Node> encoding_nodes() const { return encoding_nodes_; }

  // A model with the schema and encoding_nodes(), and no trees yet.
  Model make_base_model() const { return {schema(), encoding_nodes_}; }

 private:
  static constexpr uint32_t kNoRowMajorCopy = ~0U;

  void add_target_encoded_features(const TrainingInput& input, uint64_t seed, ThreadPool& pool);
  void build_row_major_copy(ThreadPool& pool);

  BinnedSubset subset_;
  std::vector<Node> encoding_nodes_;
  BinnedMatrix leave_one_out_matrix_;
  AlignedBuffer<double> labels_;  // row-major
  std::vector<std::vector<FeatureIndex>> column_features_;
  bool has_sparse_features_ = false;
  size_t row_stride_ = 0;
  std::vector<uint32_t> row_major_offsets_;  // of each feature within a row
  AlignedBuffer<BinIndex> row_major_bins_;
};

}  // namespace gbdt
