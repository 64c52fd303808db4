#include <doctest/doctest.h>

#include <algorithm>

#include "support/fake_cluster.hpp"
#include "support/value_columns.hpp"
#include "training_data/cv_split.hpp"

namespace gbdt::testing {
namespace {

// Returns labels with class_sizes[k] rows of class k.
std::vector<double> make_class_labels(const std::vector<size_t>& class_sizes) {
  std::vector<double> labels;
  for (size_t k = 0; k < class_sizes.size(); ++k)
    labels.insert(labels.end(), class_sizes[k], static_cast<double>(k));
  return labels;
}

std::vector<size_t> count_classes(const std::vector<double>& labels,
                                  const std::vector<RowIndex>& rows) {
  std::vector<size_t> counts(static_cast<size_t>(std::ranges::max(labels)) + 1);
  for (const RowIndex row : rows) ++counts[static_cast<size_t>(labels[row])];
  return counts;
}

// Returns, for each row, the index of the split that validates on it. Checks that there is exactly
// one such split, and that every other split trains on the row.
std::vector<double> get_row_folds(const std::vector<CVSplit>& splits, size_t row_count) {
  std::vector<double> folds(row_count);
  std::vector<size_t> validation_counts(row_count);
  std::vector<size_t> training_counts(row_count);
  for (size_t fold = 0; fold < splits.size(); ++fold) {
    for (const RowIndex row : splits[fold].training_rows) ++training_counts[row];
    for (const RowIndex row : splits[fold].validation_rows) {
      CHECK_FALSE(std::ranges::binary_search(splits[fold].training_rows, row));
      ++validation_counts[row];
      folds[row] = static_cast<double>(fold);
    }
  }
  CHECK(validation_counts == std::vector<size_t>(row_count, 1));
  CHECK(training_counts == std::vector<size_t>(row_count, splits.size() - 1));
  return folds;
}

TEST_CASE("make_holdout_split holds out the fraction of each class and keeps a training row") {
  const std::vector<double> labels = make_class_labels({100, 20, 1});
  const CVSplit split = make_holdout_split(view_as_label_info(labels, 3), {}, 0.6, 1);
  CHECK(count_classes(labels, split.validation_rows) == std::vector<size_t>{60, 12, 0});
  CHECK(count_classes(labels, split.training_rows) == std::vector<size_t>{40, 8, 1});
}

TEST_CASE("make_kfold_splits partitions the rows into stratified folds that depend on the seed") {
  const std::vector<double> labels = make_class_labels({100, 20, 5});
  const LabelInfo label_info = view_as_label_info(labels, 3);
  const std::vector<CVSplit> splits = make_kfold_splits(label_info, {}, 5, 1);
  REQUIRE(splits.size() == 5);
  for (const CVSplit& split : splits)
    CHECK(count_classes(labels, split.validation_rows) == std::vector<size_t>{20, 4, 1});
  CHECK(get_row_folds(splits, labels.size()) !=
        get_row_folds(make_kfold_splits(label_info, {}, 5, 2), labels.size()));
}

TEST_CASE("make_kfold_splits supports more than 256 folds") {
  const std::vector<double> labels = make_class_labels({300, 300});
  const std::vector<CVSplit> splits = make_kfold_splits(view_as_label_info(labels, 2), {}, 300, 1);
  REQUIRE(splits.size() == 300);
  for (const CVSplit& split : splits) CHECK(split.validation_rows.size() == 2);
}

TEST_CASE("make_kfold_splits never divides a group") {
  constexpr size_t kGroupSize = 7;
  const std::vector<double> labels = sample_integer_values(1, 200, 2);
  const RowGroups groups = make_consecutive_groups(labels.size(), kGroupSize);
  const std::vector<CVSplit> splits =
      make_kfold_splits(view_as_label_info(labels, 2), groups, 4, 1);
  CHECK(splits.size() == 4);
  const std::vector<double> folds = get_row_folds(splits, labels.size());
  for (size_t row = 0; row < labels.size(); ++row)
    CHECK(folds[row] == folds[row - row % kGroupSize]);
}

TEST_CASE("make_holdout_split on a cluster selects the same rows as a single process") {
  const std::vector<double> labels = sample_integer_values(1, 200, 3);
  const auto make_validation_mask = [&](const RowDistribution& distribution) {
    const std::vector<double> local_labels = select_local_values(labels, distribution);
    LabelInfo label_info = view_as_label_info(local_labels, 3);
    label_info.row_distribution = distribution;
    std::vector<uint8_t> mask(local_labels.size());
    const CVSplit split = make_holdout_split(label_info, {}, 0.25, 7);
    for (const RowIndex row : split.validation_rows) mask[row] = 1;
    return distribution.allgather_values(mask);
  };
  const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    return make_validation_mask(distribute_round_robin(rank, communicator, {33, 100, 7, 60}));
  };
  CHECK(run_on_fake_cluster(3, run_worker)[0] == make_validation_mask(RowDistribution(200)));
}

}  // namespace
}  // namespace gbdt::testing
