#include <doctest/doctest.h>

#include <cmath>

#include "features/stages.hpp"
#include "features/target_encoding.hpp"
#include "loss/registry.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kRowCount = 300;
constexpr size_t kCategoryCount = 40;
constexpr uint64_t kSeed = 9;

struct EncodedColumn {
  std::vector<double> category_ids;
  std::vector<double> labels;
  BinnedSubset subset{};

  TargetEncoder fit_encoder(ThreadPool& pool) {
    BinnedDataset& dataset = subset.dataset;
    dataset.schema = std::make_shared<Schema>();
    dataset.matrix = BinnedMatrix(labels.size());
    dataset.add_high_cardinality_column(0, kCategoryCount,
                                        Column::from_values(category_ids.data()));
    subset.label_info = view_as_label_info(labels);
    const LossOptions options{};
    const auto loss =
        find_loss("squared_error", Task::regression).make_loss(subset.label_info, options);
    return {subset, *loss, ScoreMatrix(labels.size(), 1),
            kSeed,  pool,  /*include_leave_one_out=*/true};
  }
};

TEST_CASE("TargetEncoder computes smoothed category means that exclude the row's label") {
  const std::vector<double> category_ids = sample_integer_values(1, kRowCount, kCategoryCount);
  const std::vector<double> labels = sample_uniform_values(2, kRowCount, -1, 2);
  EncodedColumn column{category_ids, labels};
  ThreadPool pool(2);
  const TargetEncoder encoder = column.fit_encoder(pool);
  const TableView inference_values = encoder.transform_dataset(column.subset.dataset, pool);

  std::vector<size_t> row_stages(kRowCount);
  const BucketIndex stages = assign_stages(RowDistribution(kRowCount), {}, kSeed);
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    for (const RowIndex row : stages[stage]) row_stages[row] = stage;
  }
  double mean_absolute_label = 0;
  for (const double label : labels) mean_absolute_label += std::abs(label) / kRowCount;
  // With squared error and base scores of 0, the encoding is the mean label of the included rows
  // and four prior rows with label 0, in units of the mean absolute label.
  const auto compute_expected = [&](size_t row, const auto& is_included) {
    double label_sum = 0;
    double row_count = 4;
    for (size_t other_row = 0; other_row < kRowCount; ++other_row) {
      if (category_ids[other_row] != category_ids[row] || !is_included(other_row)) continue;
      label_sum += labels[other_row];
      row_count += 1;
    }
    return doctest::Approx(label_sum / row_count / mean_absolute_label).epsilon(1e-6);
  };
  for (size_t row = 0; row < kRowCount; ++row) {
    CAPTURE(row);
    const auto is_in_earlier_stage = [&](size_t i) { return row_stages[i] < row_stages[row]; };
    CHECK(encoder.ordered_values.columns[0][row] == compute_expected(row, is_in_earlier_stage));
    CHECK(encoder.leave_one_out_values.columns[0][row] ==
          compute_expected(row, [&](size_t i) { return i != row; }));
    CHECK(inference_values.columns[0][row] == compute_expected(row, [](size_t) { return true; }));
    const auto category_size = std::ranges::count(category_ids, category_ids[row]);
    CHECK(inference_values.columns[1][row] == category_size);
    CHECK(encoder.ordered_values.columns[1][row] == category_size - 1);
  }
}

TEST_CASE(
    "TargetEncoder uses inference values in training only if the column has a strong effect") {
  constexpr size_t kRowsPerCategory = 20;
  constexpr size_t kFrequentRowCount = (kCategoryCount - 1) * kRowsPerCategory;
  // The noise has a variance of 1/3, so a slope of 0.1 gives a signal-to-noise ratio of 76, and
  // 0.03 gives 7. The last category has one row, whose label is an outlier in the last case.
  for (const auto& [slope, last_label] : {std::pair{0.1, 0.0}, {0.03, 0.0}, {0.0, 1e6}}) {
    CAPTURE(slope);
    EncodedColumn column{{}, sample_uniform_values(3, kFrequentRowCount, -1, 1)};
    for (size_t row = 0; row < kFrequentRowCount; ++row) {
      const size_t category_id = row / kRowsPerCategory;
      column.category_ids.push_back(static_cast<double>(category_id));
      column.labels[row] += slope * column.category_ids[row];
    }
    column.category_ids.push_back(kCategoryCount - 1);
    column.labels.push_back(last_label);
    ThreadPool pool(1);
    const TargetEncoder encoder = column.fit_encoder(pool);
    const TableView inference_values = encoder.transform_dataset(column.subset.dataset, pool);
    size_t equal_count = 0;
    for (size_t row = 0; row < kFrequentRowCount; ++row)
      equal_count += encoder.ordered_values.columns[0][row] == inference_values.columns[0][row];
    CHECK(equal_count == (slope == 0.1 ? kFrequentRowCount : 0));
    CHECK(encoder.ordered_values.columns[0][kFrequentRowCount] == 0);
  }
}

TEST_CASE("assign_stages keeps each group in one stage, and fills the stages evenly") {
  constexpr size_t kGroupSize = 3;
  constexpr size_t kGroupedRowCount = 2 * kStageCount * kGroupSize;
  const BucketIndex stages =
      assign_stages(RowDistribution(kGroupedRowCount),
                    make_consecutive_groups(kGroupedRowCount, kGroupSize), kSeed);
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    const std::span<const RowIndex> rows = stages[stage];
    REQUIRE(rows.size() == 2 * kGroupSize);
    for (size_t i = 0; i < rows.size(); ++i)
      CHECK(rows[i] / kGroupSize == rows[i - i % kGroupSize] / kGroupSize);
  }
}

}  // namespace
}  // namespace gbdt::testing
