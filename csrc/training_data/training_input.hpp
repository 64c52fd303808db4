// The data arguments of a fit, as the caller passes them: features, labels, weights and groups.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "binning/batch_stream.hpp"
#include "loss/registry.hpp"
#include "model/model.hpp"
#include "training_data/cv_split.hpp"

namespace gbdt {

struct TrainingInput {
  InputTable table;
  InputBatchSource batches;  // if set, it provides the columns, and `table` only the row count
  std::optional<RowDistribution> row_distribution;  // set on a cluster
  // If set, `table` is needed only to derive columns or for a warm start.
  std::optional<BinnedDataset> binned_dataset;

  Task task = Task::regression;
  std::vector<Column> labels;
  size_t class_count = 0;  // as in LabelInfo
  ClassInfo class_names;   // stored in the model
  std::optional<Column> weights;
  std::vector<Column> offsets;
  // Group and query ids are integers below row_count(). No split divides a group or a query.
  std::optional<Column> group_ids;
  std::optional<Column> query_ids;
  bool should_infer_groups = false;  // whether make_binned_subset calls BinnedSubset::infer_groups
  std::vector<CVSplit> splits;       // optional; indices into the rows with a positive weight

  size_t row_count() const {
    return binned_dataset ? binned_dataset->row_count() : table.row_count;
  }
  RowDistribution get_row_distribution() const {
    return row_distribution.value_or(RowDistribution(row_count()));
  }
};

// Throws InputError unless `weights` are finite, not negative and not all zero. Collective.
void validate_weights(const Column& weights, size_t row_count, const RowDistribution& distribution,
                      const std::string& argument_name);

// Throws an InputError that names the first invalid value. Messages append `argument_suffix` to
// argument names such as "y" and "sample_weight". Collective.
void validate_training_input(const TrainingInput& input, const LossDescriptor& loss,
                             std::string_view argument_suffix);

// Returns nullopt if every row on every worker has a positive weight. Collective.
RowSubset find_positive_weight_rows(const TrainingInput& input);

// Collective.
LabelInfo make_label_info(const TrainingInput& input, const RowSubset& rows);
// Groups `rows` by `group_ids`, or else by `query_ids`. The result is empty if neither is set.
RowGroups make_row_groups(const TrainingInput& input, const RowSubset& rows);

}  // namespace gbdt
