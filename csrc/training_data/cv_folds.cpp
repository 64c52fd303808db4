#include "training_data/cv_folds.hpp"

#include <algorithm>

#include "runtime/random.hpp"
#include "training_data/row_grouping.hpp"

namespace gbdt {
namespace {

// A ranking metric sums over the queries in the order of their rows, which is by fold in a single
// process. This gives the out-of-fold rows of a cluster that global order too. Collective.
void order_oof_queries_by_fold(const Column& query_ids, CVFolds& folds) {
  std::vector<uint64_t> partition_sizes;
  for (const TrainValidationSets& subsets : folds.subsets) {
    if (!subsets.validation) continue;
    const RowDistribution& distribution = subsets.validation->label_info.row_distribution;
    for (size_t partition = 0; partition < distribution.partition_count(); ++partition)
      partition_sizes.push_back(distribution.get_partition_rows(partition).size());
  }
  LabelInfo& labels = folds.oof_labels;
  // The pointer does not own the communicator, which the folds' subsets keep alive.
  const std::shared_ptr<Communicator> communicator(std::shared_ptr<void>(),
                                                   &labels.row_distribution.communicator());
  labels.row_distribution = RowDistribution(communicator, std::move(partition_sizes));
  Column oof_ids = query_ids;
  oof_ids.row_indices = folds.oof_row_indices.data();
  labels.query_groups = group_rows_by_id(oof_ids, labels.row_distribution);
}

}  // namespace

void validate_splits(std::span<const CVSplit> splits, size_t row_count) {
  for (const CVSplit& split : splits) {
    for (const auto* rows : {&split.training_rows, &split.validation_rows}) {
      if (rows->empty() || std::ranges::max(*rows) >= row_count) {
        throw_input_error(ErrorArgument{"cv"},
                          " returned a split with no rows, or with a row index out of range for ",
                          row_count, " rows");
      }
    }
  }
}

std::vector<CVSplit> make_random_holdout(const BinnedSubset& full_set, double validation_fraction,
                                         bool is_required, uint64_t seed) {
  CVSplit split = make_holdout_split(full_set.label_info, full_set.groups, validation_fraction,
                                     derive_seed(seed, 0));
  if (split.has_validation_rows) return {std::move(split)};
  if (!is_required) return {};
  throw_input_error("n_samples=", full_set.label_info.row_distribution.global_row_count(),
                    full_set.groups.size() > 0 ? " in these groups" : "",
                    " is too few to hold out a validation set for early stopping: pass X_val, "
                    "increase validation_fraction or set early_stopping=False");
}

CVFolds make_folds(const TrainingInput& input, BinnedSubset full_set,
                   std::span<const CVSplit> splits, std::optional<BinnedSubset> validation_set,
                   ThreadPool& pool) {
  CVFolds folds;
  if (splits.empty()) {
    folds.subsets.push_back({std::move(full_set), std::move(validation_set)});
    return folds;
  }
  for (const CVSplit& split : splits) {
    BinnedSubset validation = full_set.select_rows(input, split.validation_rows, pool);
    folds.oof_offsets.push_back(folds.oof_row_indices.size());
    for (const RowIndex row : split.validation_rows)
      folds.oof_row_indices.push_back(full_set.row_subset ? (*full_set.row_subset)[row] : row);
    folds.subsets.push_back(
        {full_set.select_rows(input, split.training_rows, pool), std::move(validation)});
  }
  if (splits.size() > 1) folds.oof_labels = make_label_info(input, folds.oof_row_indices);
  if (splits.size() > 1 && input.row_distribution && input.query_ids)
    order_oof_queries_by_fold(*input.query_ids, folds);
  return folds;
}

}  // namespace gbdt
