#include <doctest/doctest.h>

#include "autotune/refit.hpp"

namespace gbdt::testing {
namespace {

// `metric_values` starts with the value before the first round.
TrainingResult make_training_result(std::vector<double> metric_values, size_t best_round) {
  TrainingResult result;
  result.round_count = best_round;
  result.progress.history.emplace_back().values = std::move(metric_values);
  return result;
}

TEST_CASE("extend_round_count returns the last round within half the improvement of the best") {
  for (const double sign : {1, -1}) {  // a metric to minimize, and a metric to maximize
    CAPTURE(sign);
    // The improvement is 8, so a round qualifies if its value is below 6: rounds 3 and 5.
    std::vector<double> metric_values = {10, 4, 2, 3, 7, 5.5, 6, 9};
    for (double& value : metric_values) value *= sign;
    const TrainingResult result = make_training_result(metric_values, 2);
    CHECK(extend_round_count(result, 100) == 5);
    CHECK(extend_round_count(result, 5) == 5);
    CHECK(extend_round_count(result, 4) == 3);
  }
}

TEST_CASE("extend_round_count is between the best round and the last round") {
  CHECK(extend_round_count(make_training_result({10, 4, 2, 3}, 2), 1) == 2);
  CHECK(extend_round_count(make_training_result({10, 4, 2, 8}, 2), 100) == 2);
  CHECK(extend_round_count(make_training_result({10, 4, 2, 3}, 2), 100) == 3);
  CHECK(extend_round_count(make_training_result({1, 1, 1}, 0), 100) == 0);
}

TEST_CASE("has_untrained_rows is true if a row is in no split's training set") {
  BinnedSubset subset;
  subset.label_info.row_count = 4;
  subset.label_info.row_distribution = RowDistribution(4);
  const std::vector<CVSplit> kfold_splits = {{.training_rows = {0, 1}, .validation_rows = {2, 3}},
                                             {.training_rows = {2, 3}, .validation_rows = {0, 1}}};
  const std::vector<CVSplit> time_series_splits = {
      {.training_rows = {0, 1}, .validation_rows = {2}},
      {.training_rows = {0, 1, 2}, .validation_rows = {3}}};
  CHECK_FALSE(has_untrained_rows(subset, {}));
  CHECK_FALSE(has_untrained_rows(subset, kfold_splits));
  CHECK(has_untrained_rows(subset, std::span(kfold_splits).first(1)));
  CHECK(has_untrained_rows(subset, time_series_splits));
}

}  // namespace
}  // namespace gbdt::testing
