#include "loss/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

constexpr size_t kQueriesPerTask = 16;
constexpr size_t kMaxCountingRankSize = 768;

// Writes discounts whose difference is the change in the sum of the precisions at the relevant
// rows, when a relevant and an irrelevant row swap ranks. The relevant rows between the two gain or
// lose one predecessor each, which the sum of their reciprocal ranks accounts for.
void compute_precision_discounts(std::span<const float> gains, float* discounts,
                                 float* relevant_top_discounts) {
  double relevant_count = 0;
  double reciprocal_sum = 0;
  for (size_t i = 0; i < gains.size(); ++i) {
    const double reciprocal_rank = 1 / static_cast<double>(i + 1);
    const double discount = relevant_count * reciprocal_rank - reciprocal_sum;
    relevant_top_discounts[i] = static_cast<float>(discount);
    discounts[i] = static_cast<float>(discount + reciprocal_rank);
    const double relevance = gains[i] > 0 ? 1 : 0;
    relevant_count += relevance;
    reciprocal_sum += relevance * reciprocal_rank;
  }
}

}  // namespace

std::vector<double> compute_rank_discounts(size_t count) {
  std::vector<double> discounts(count);
  for (size_t rank = 0; rank < count; ++rank) {
    discounts[rank] = std::numbers::ln2 / portable_log(static_cast<double>(rank + 2));
  }
  return discounts;
}

struct RankingLoss::Scratch {
  explicit Scratch(size_t capacity)
      : ranks(capacity),
        order(capacity),
        keys(capacity),
        gains(capacity),
        discounts(capacity),
        relevant_top_discounts(capacity),
        scores(capacity),
        exp_scores(capacity),
        gradients(capacity),
        hessians(capacity),
        exponents(capacity) {}

  std::vector<int32_t> ranks;
  std::vector<RowIndex> order;
  std::vector<float> keys, gains, discounts, relevant_top_discounts, scores, exp_scores, gradients,
      hessians;
  std::vector<double> exponents;
};

RankingLoss::RankingLoss(const LabelInfo& label_info, PairWeight pair_weight,
                         const LabelGain& label_gain)
    : PrecomputedGradientLoss(label_info, {.has_row_dependencies = true}),
      pair_weight_(pair_weight),
      gains_(label_info.row_count) {
  const RowGroups& queries = label_info.query_groups;
  for (size_t q = 0; q < queries.size(); ++q)
    max_query_size_ = std::max(max_query_size_, queries[q].size());
  const std::vector<double> discounts = compute_rank_discounts(round_up(max_query_size_, 16));
  discounts_.assign(discounts.begin(), discounts.end());
  std::vector<double> labels;
  for (size_t q = 0; q < queries.size(); ++q) {
    labels.clear();
    for (const RowIndex row : queries[q]) labels.push_back(label_info.labels[0][row]);
    if (pair_weight == PairWeight::ndcg) {
      label_gain.convert_labels(labels);
      set_ndcg_gains(queries[q], labels, discounts);
    } else if (pair_weight == PairWeight::average_precision) {
      set_relevance_gains(queries[q], labels);
    } else {
      set_rank_gains(queries[q], labels);
    }
  }
}

// Stores `gains` divided by their ideal DCG, and reorders `gains`.
void RankingLoss::set_ndcg_gains(std::span<const RowIndex> rows, std::span<double> gains,
                                 std::span<const double> discounts) {
  for (size_t i = 0; i < rows.size(); ++i)
    gains[i] = gains_[rows[i]] = static_cast<float>(gains[i]);
  const auto top_end = gains.begin() + std::min<ptrdiff_t>(kTruncationLevel, std::ssize(gains));
  std::ranges::partial_sort(gains, top_end, std::greater());
  const double ideal_dcg = std::inner_product(gains.begin(), top_end, discounts.begin(), 0.0);
  for (const RowIndex row : rows)
    gains_[row] = ideal_dcg > 0 ? static_cast<float>(gains_[row] / ideal_dcg) : 0;
}

// The rows with a positive label are relevant, and share a total gain of 1.
void RankingLoss::set_relevance_gains(std::span<const RowIndex> rows,
                                      std::span<const double> labels) {
  const auto relevant_count =
      static_cast<float>(std::ranges::count_if(labels, [](double label) { return label > 0; }));
  for (size_t i = 0; i < rows.size(); ++i) gains_[rows[i]] = labels[i] > 0 ? 1 / relevant_count : 0;
}

// Stores the rank of each label among the distinct labels, so that single precision keeps their
// order. Reorders `labels`.
void RankingLoss::set_rank_gains(std::span<const RowIndex> rows, std::span<double> labels) {
  std::ranges::sort(labels);
  const auto end = std::unique(labels.begin(), labels.end());
  for (const RowIndex row : rows) {
    gains_[row] = static_cast<float>(
        std::lower_bound(labels.begin(), end, label_info().labels[0][row]) - labels.begin());
  }
}

void RankingLoss::prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) {
  const RowGroups& queries = label_info().query_groups;
  std::vector<std::optional<Scratch>> scratches(pool.size());
  pool.parallel_for(ceil_div(queries.size(), kQueriesPerTask), [&](size_t task, size_t worker) {
    std::optional<Scratch>& scratch = scratches[worker];
    if (!scratch) scratch.emplace(round_up(max_query_size_, 16));
    const IndexRange query_range = IndexRange{0, queries.size()}.get_chunk(task, kQueriesPerTask);
    for (size_t q = query_range.begin; q < query_range.end; ++q)
      compute_query_gradients(queries[q], scores, *scratch);
  });
}

// Writes `rows` to scratch.order in descending order of score.
void RankingLoss::sort_by_score(std::span<const RowIndex> rows, const ScoreMatrix& scores,
                                Scratch& scratch) const {
  const auto get_sort_key = [&](RowIndex row) {
    return static_cast<float>(-*scores.data_at(0, row));
  };
  if (rows.size() > kMaxCountingRankSize) {
    std::ranges::copy(rows, scratch.order.begin());
    std::ranges::stable_sort(std::span(scratch.order).first(rows.size()), {}, get_sort_key);
    return;
  }
  std::ranges::transform(rows, scratch.keys.begin(), get_sort_key);
  get_kernels<MathKernels>().compute_ranks(scratch.keys.data(), rows.size(), scratch.ranks.data());
  for (size_t i = 0; i < rows.size(); ++i) scratch.order[scratch.ranks[i]] = rows[i];
}

void RankingLoss::compute_query_gradients(std::span<const RowIndex> rows, const ScoreMatrix& scores,
                                          Scratch& scratch) {
  const size_t row_count = rows.size();
  sort_by_score(rows, scores, scratch);
  const double max_score = *scores.data_at(0, scratch.order[0]);
  for (size_t i = 0; i < row_count; ++i) {
    scratch.exponents[i] = std::max(*scores.data_at(0, scratch.order[i]) - max_score, -60.0);
    scratch.scores[i] = static_cast<float>(scratch.exponents[i]);
    scratch.gains[i] = gains_[scratch.order[i]];
  }
  get_kernels<MathKernels>().exp(scratch.exponents.data(), row_count);
  std::copy_n(scratch.exponents.begin(), row_count, scratch.exp_scores.begin());
  std::fill_n(scratch.gradients.begin(), round_up(row_count, 16), 0);
  std::fill_n(scratch.hessians.begin(), round_up(row_count, 16), 0);
  const bool has_precision_discounts = pair_weight_ == PairWeight::average_precision;
  if (has_precision_discounts) {
    compute_precision_discounts(std::span(scratch.gains).first(row_count), scratch.discounts.data(),
                                scratch.relevant_top_discounts.data());
  }
  const double lambda_sum = get_kernels<RankingKernels>().accumulate_pair_gradients(
      {.row_count = row_count,
       .has_uniform_weights = pair_weight_ == PairWeight::uniform,
       .gains = scratch.gains.data(),
       .discounts = (has_precision_discounts ? scratch.discounts : discounts_).data(),
       .relevant_top_discounts =
           (has_precision_discounts ? scratch.relevant_top_discounts : discounts_).data(),
       .scores = scratch.scores.data(),
       .exp_scores = scratch.exp_scores.data(),
       .gradients = scratch.gradients.data(),
       .hessians = scratch.hessians.data()});
  // Rescales the query's total gradient to log2(1 + lambda_sum), so that large queries do not
  // dominate.
  const double factor =
      (lambda_sum > 1e-9 ? portable_log(1 + lambda_sum) / lambda_sum : 1) / std::numbers::ln2;
  for (size_t i = 0; i < row_count; ++i) {
    *gradients_.data_at(0, scratch.order[i]) = factor * scratch.gradients[i];
    *hessians_.data_at(0, scratch.order[i]) = factor * scratch.hessians[i];
  }
}

void RankingLoss::compute_losses(const ScoreMatrix& /*scores*/, IndexRange /*block*/,
                                 double* /*out*/) const {
  throw std::logic_error(
      "RankingLoss has no per-row loss values; evaluate it with a ranking metric");
}

}  // namespace gbdt
