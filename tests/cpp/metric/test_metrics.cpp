#include <doctest/doctest.h>

#include <cmath>

#include "metric/registry.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kRowCount = 150;

// Every output of the result has `values`.
ScoreMatrix make_predictions(const std::vector<double>& values, size_t output_count) {
  ScoreMatrix predictions(values.size(), output_count);
  for (size_t output = 0; output < output_count; ++output)
    std::ranges::copy(values, predictions.data_at(output, 0));
  return predictions;
}

void set_alternating_weights(LabelInfo& label_info) {
  label_info.weights = AlignedBuffer<double>(label_info.row_count);
  label_info.is_weighted = true;
  for (size_t row = 0; row < label_info.row_count; ++row)
    label_info.weights[row] = row % 2 == 0 ? 0.25 : 1.75;
}

// Returns the weighted fraction of the pairs with should_outrank(i, j) in which row i has the
// higher score. A tie counts as 1/2.
template <class ShouldOutrank>
double compute_concordant_fraction(const LabelInfo& label_info, const std::vector<double>& scores,
                                   const ShouldOutrank& should_outrank) {
  double concordant_weight = 0;
  double total_weight = 0;
  for (size_t i = 0; i < scores.size(); ++i) {
    for (size_t j = 0; j < scores.size(); ++j) {
      if (!should_outrank(i, j)) continue;
      const double weight = label_info.get_weight(i) * label_info.get_weight(j);
      total_weight += weight;
      if (scores[i] > scores[j]) concordant_weight += weight;
      if (scores[i] == scores[j]) concordant_weight += weight / 2;
    }
  }
  return concordant_weight / total_weight;
}

TEST_CASE("weighted AUC with ties matches a count over all pairs") {
  const std::vector<double> labels = sample_integer_values(1, kRowCount, 2);
  const std::vector<double> scores = sample_integer_values(2, kRowCount, 12);
  LabelInfo label_info = view_as_label_info(labels, 2);
  set_alternating_weights(label_info);
  const double expected = compute_concordant_fraction(
      label_info, scores, [&](size_t i, size_t j) { return labels[i] > labels[j]; });
  const Metric auc = find_metric("auc", find_loss("log_loss", Task::classification),
                                 {.link = LinkKind::two_classes});
  ThreadPool pool(1);
  CHECK(auc.higher_is_better);
  CHECK(auc.function(label_info, make_predictions(scores, 2), pool) ==
        doctest::Approx(expected).epsilon(1e-12));
}

TEST_CASE("the weighted concordance index with ties matches a count over all pairs") {
  const std::vector<double> times = sample_integer_values(1, kRowCount, 20);
  const std::vector<double> events = sample_integer_values(2, kRowCount, 2);
  const std::vector<double> scores = sample_integer_values(3, kRowCount, 12);
  LabelInfo label_info = view_as_label_info(times);
  label_info.labels.push_back(Column::from_values(events.data()));
  set_alternating_weights(label_info);
  const double expected = compute_concordant_fraction(label_info, scores, [&](size_t i, size_t j) {
    return events[i] == 1 && (times[i] < times[j] || (times[i] == times[j] && events[j] == 0));
  });
  ThreadPool pool(1);
  CHECK(compute_concordance_index(label_info, make_predictions(scores, 1), pool) ==
        doctest::Approx(expected).epsilon(1e-12));
}

TEST_CASE("NDCG matches its formula, and a query without a relevant row scores 1") {
  const std::vector<double> relevances{0, 2, 1, 0, 0, 0};
  LabelInfo label_info = view_as_label_info(relevances);
  label_info.query_groups = make_consecutive_groups(relevances.size(), 3);
  const ScoreMatrix predictions = make_predictions({3, 2, 1, 1, 2, 3}, 1);
  const double ideal_dcg = 3 + 1 / std::log2(3);
  const double dcg_at_2 = 3 / std::log2(3);
  ThreadPool pool(1);
  CHECK(compute_ndcg(label_info, predictions, 2, pool) ==
        doctest::Approx((dcg_at_2 / ideal_dcg + 1) / 2));
  CHECK(compute_ndcg(label_info, predictions, 10, pool) ==
        doctest::Approx(((dcg_at_2 + 0.5) / ideal_dcg + 1) / 2));
}

}  // namespace
}  // namespace gbdt::testing
