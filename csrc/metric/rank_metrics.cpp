// Rank-based metrics: NDCG and MAP for ranking, and the concordance index for survival analysis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "loss/ranking.hpp"
#include "loss/weighted_quantile.hpp"
#include "metric/registry.hpp"

namespace gbdt {
namespace {

constexpr size_t kMetricQueriesPerTask = 32;

struct RankedItem {
  double prediction;
  double gain;
};

// Sorts `items` by descending prediction, and calls visit(ranks, gain_sum) for each run of tied
// items that starts within the top `top_k`.
template <class Visit>
void for_each_tied_run(std::vector<RankedItem>& items, size_t top_k, const Visit& visit) {
  const auto get_key = [](const RankedItem& item) { return std::pair(item.prediction, item.gain); };
  auto sorted_end = items.end();
  if (top_k <
      items.size() / 2) {  // only the top items, and those that tie with the last, need sorting
    sorted_end = items.begin() + static_cast<ptrdiff_t>(top_k);
    std::ranges::partial_sort(items, sorted_end, std::greater(), get_key);
    const double last_prediction = items[top_k - 1].prediction;
    sorted_end = std::partition(sorted_end, items.end(), [&](const RankedItem& item) {
      return item.prediction == last_prediction;
    });
  }
  std::ranges::sort(items.begin(), sorted_end, std::greater(), get_key);
  for (size_t begin = 0, end = 0; begin < std::min(items.size(), top_k); begin = end) {
    double gain_sum = items[end++].gain;
    for (; end < items.size() && items[end].prediction == items[begin].prediction; ++end)
      gain_sum += items[end].gain;
    visit(IndexRange{begin, end}, gain_sum);
  }
}

// Tied items receive the mean of their discounts.
double compute_dcg(std::vector<RankedItem>& items, std::span<const double> discounts) {
  double dcg = 0;
  for_each_tied_run(items, discounts.size(), [&](IndexRange ranks, double gain_sum) {
    double discount_sum = 0;
    for (size_t rank = ranks.begin; rank < std::min(ranks.end, discounts.size()); ++rank)
      discount_sum += discounts[rank];
    dcg += gain_sum * discount_sum / static_cast<double>(ranks.size());
  });
  return dcg;
}

// Reorders `gains`.
double compute_ideal_dcg(std::span<double> gains, std::span<const double> discounts) {
  const auto top_end = gains.begin() + std::min(std::ssize(gains), std::ssize(discounts));
  std::ranges::partial_sort(gains, top_end, std::greater());
  return std::inner_product(gains.begin(), top_end, discounts.begin(), 0.0);
}

// Returns the sum of the precisions at the relevant items within the top `top_k`, averaged over the
// orders of tied items (McSherry and Najork 2008). Each gain is 0 or 1.
double sum_precisions(std::vector<RankedItem>& items, size_t top_k) {
  double sum = 0;
  double preceding_count = 0;
  for_each_tied_run(items, top_k, [&](IndexRange ranks, double relevant_count) {
    if (relevant_count == 0) return;
    const auto size = static_cast<double>(ranks.size());
    const double other_relevance = (relevant_count - 1) / std::max(size - 1, 1.0);
    for (size_t rank = ranks.begin; rank < std::min(ranks.end, top_k); ++rank) {
      const double hit_count =
          preceding_count + 1 + static_cast<double>(rank - ranks.begin) * other_relevance;
      sum += relevant_count / size * hit_count / static_cast<double>(rank + 1);
    }
    preceding_count += relevant_count;
  });
  return sum;
}

// Returns the mean of score_query(items, labels) over the queries, each weighted by the mean weight
// of its rows. score_query sets the gains of `items`, and may overwrite both arguments.
template <class ScoreQuery>
double average_queries(const LabelInfo& label_info, const ScoreMatrix& predictions,
                       ThreadPool& pool, const ScoreQuery& score_query) {
  const RowGroups& queries = label_info.query_groups;
  std::vector<WeightedValue> query_scores(queries.size());
  pool.parallel_for(ceil_div(queries.size(), kMetricQueriesPerTask), [&](size_t task, size_t) {
    const IndexRange query_range =
        IndexRange{0, queries.size()}.get_chunk(task, kMetricQueriesPerTask);
    std::vector<RankedItem> items;
    std::vector<double> labels;
    for (size_t q = query_range.begin; q < query_range.end; ++q) {
      items.clear();
      labels.clear();
      double weight = 0;
      for (const RowIndex row : queries[q]) {
        items.push_back({*predictions.data_at(0, row), 0});
        labels.push_back(label_info.labels[0][row]);
        weight += label_info.get_weight(row) / static_cast<double>(queries[q].size());
      }
      query_scores[q] = {score_query(items, std::span(labels)), weight};
    }
  });
  double weighted_sum = 0;
  double weight_sum = 0;
  for (const auto [value, weight] : query_scores) {
    weighted_sum += weight * value;
    weight_sum += weight;
  }
  return weighted_sum / weight_sum;
}

// Prefix sums of weights indexed by rank (Fenwick 1994).
class FenwickTree {
 public:
  explicit FenwickTree(size_t rank_count) : sums_(rank_count + 1) {}

  void add_weight(size_t rank, double weight) {
    for (size_t i = rank + 1; i < sums_.size(); i += i & -i) sums_[i] += weight;
  }

  double sum_weights_below(size_t rank) const {
    double total = 0;
    for (size_t i = rank; i > 0; i &= i - 1) total += sums_[i];
    return total;
  }

 private:
  std::vector<double> sums_;
};

// A pair is comparable if one row's upper bound precedes the other's lower bound. A lower bound
// that is not exact counts as later than an equal upper bound. `risks` should be higher for the
// earlier row.
double compute_concordance(const LabelInfo& label_info, std::span<const double> lower_bounds,
                           std::span<const double> upper_bounds, std::span<const double> risks) {
  std::vector<double> sorted_risks(risks.begin(), risks.end());
  std::ranges::sort(sorted_risks);
  const auto get_rank = [&](size_t row) -> size_t {
    return std::ranges::lower_bound(sorted_risks, risks[row]) - sorted_risks.begin();
  };
  const auto get_start_key = [&](RowIndex row) {
    return std::pair(lower_bounds[row], lower_bounds[row] < upper_bounds[row]);
  };
  std::vector<RowIndex> start_order(label_info.row_count);
  std::iota(start_order.begin(), start_order.end(), 0);
  std::vector<RowIndex> end_order;
  std::ranges::copy_if(start_order, std::back_inserter(end_order),
                       [&](RowIndex row) { return std::isfinite(upper_bounds[row]); });
  std::ranges::stable_sort(start_order, std::greater(), get_start_key);
  std::ranges::stable_sort(end_order, std::greater(),
                           [&](RowIndex row) { return upper_bounds[row]; });
  FenwickTree later_weights(label_info.row_count);
  double concordant_weight = 0;
  double comparable_weight = 0;
  auto later_row = start_order.begin();
  for (const RowIndex row : end_order) {
    for (; later_row != start_order.end() &&
           get_start_key(*later_row) > std::pair(upper_bounds[row], false);
         ++later_row)
      later_weights.add_weight(get_rank(*later_row), label_info.get_weight(*later_row));
    const double weight = label_info.get_weight(row);
    const size_t rank = get_rank(row);
    concordant_weight +=
        weight *
        (later_weights.sum_weights_below(rank) + later_weights.sum_weights_below(rank + 1)) / 2;
    comparable_weight += weight * later_weights.sum_weights_below(label_info.row_count);
  }
  return concordant_weight / comparable_weight;
}

std::vector<double> read_label_column(const LabelInfo& label_info, size_t column) {
  std::vector<double> values(label_info.row_count);
  label_info.labels[column].read({0, label_info.row_count}, values.data());
  return values;
}

}  // namespace

double compute_ndcg(const LabelInfo& label_info, const ScoreMatrix& predictions, size_t top_k,
                    ThreadPool& pool, const LabelGain& label_gain) {
  const RowGroups& queries = label_info.query_groups;
  size_t max_query_size = 0;
  for (size_t q = 0; q < queries.size(); ++q)
    max_query_size = std::max(max_query_size, queries[q].size());
  const std::vector<double> discounts = compute_rank_discounts(std::min(top_k, max_query_size));
  return average_queries(label_info, predictions, pool,
                         [&](std::vector<RankedItem>& items, std::span<double> gains) {
                           label_gain.convert_labels(gains);
                           for (size_t i = 0; i < items.size(); ++i) items[i].gain = gains[i];
                           const double ideal_dcg = compute_ideal_dcg(gains, discounts);
                           return ideal_dcg > 0 ? compute_dcg(items, discounts) / ideal_dcg : 1;
                         });
}

double compute_mean_average_precision(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                      size_t top_k, ThreadPool& pool) {
  return average_queries(
      label_info, predictions, pool, [&](std::vector<RankedItem>& items, std::span<double> labels) {
        double relevant_count = 0;
        for (size_t i = 0; i < items.size(); ++i) {
          items[i].gain = labels[i] > 0 ? 1 : 0;
          relevant_count += items[i].gain;
        }
        return relevant_count > 0 ? sum_precisions(items, top_k) /
                                        std::min(relevant_count, static_cast<double>(top_k))
                                  : 1;
      });
}

double compute_concordance_index(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                 ThreadPool& /*pool*/) {
  const std::vector<double> times = read_label_column(label_info, 0);
  std::vector<double> upper_bounds = read_label_column(label_info, 1);
  for (size_t row = 0; row < times.size(); ++row)
    upper_bounds[row] = upper_bounds[row] > 0 ? times[row] : HUGE_VAL;
  return compute_concordance(label_info, times, upper_bounds,
                             {predictions.data_at(0, 0), label_info.row_count});
}

double compute_interval_concordance_index(const LabelInfo& label_info,
                                          const ScoreMatrix& predictions, ThreadPool& /*pool*/) {
  std::vector<double> risks(label_info.row_count);
  std::transform(predictions.data_at(0, 0), predictions.data_at(0, label_info.row_count),
                 risks.begin(), std::negate());
  return compute_concordance(label_info, read_label_column(label_info, 0),
                             read_label_column(label_info, 1), risks);
}

}  // namespace gbdt
