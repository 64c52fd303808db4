#include "loss/ranking.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// A sum stored as 16 interleaved partial sums for any vector width, so that rounding is identical
// on every instruction set.
struct InterleavedSum {
  static constexpr size_t kPartialSumCount = 16;
  Floats partial_sums[kPartialSumCount / kLanes<float>] = {};

  float compute_total() const {
    alignas(64) float values[kPartialSumCount];
    std::memcpy(values, partial_sums, sizeof values);
    const auto eight_sums = load<8>(values) + load<8>(values + 8);
    const auto four_sums = __builtin_shufflevector(eight_sums, eight_sums, 0, 1, 2, 3) +
                           __builtin_shufflevector(eight_sums, eight_sums, 4, 5, 6, 7);
    return (four_sums[0] + four_sums[2]) + (four_sums[1] + four_sums[3]);
  }
};

Floats compute_abs(Floats value) { return max(value, -value); }

// Pairs each top-ranked row with one vector of lower-ranked rows at a time. The weight of a pair is
// divided by its score difference, which concentrates training on pairs with similar scores.
template <bool HasUniformWeights>
float accumulate_weighted_pairs(const RankedQuery& query) {
  const auto row_count = static_cast<int32_t>(query.row_count);
  const bool are_scores_tied = query.scores[0] == query.scores[row_count - 1];
  const float min_score_distance = are_scores_tied ? 1 : 0.01F;
  InterleavedSum lambda_sum;
  for (int32_t top_rank = 0;
       top_rank < std::min<int32_t>(row_count - 1, RankingLoss::kTruncationLevel); ++top_rank) {
    InterleavedSum top_gradient;
    InterleavedSum top_hessian;
    const float top_exp_score = query.exp_scores[top_rank];
    const float* discounts =
        query.gains[top_rank] > 0 ? query.relevant_top_discounts : query.discounts;
    for (size_t first_rank =
             (top_rank + 1) / InterleavedSum::kPartialSumCount * InterleavedSum::kPartialSumCount;
         first_rank < query.row_count; first_rank += InterleavedSum::kPartialSumCount) {
#pragma GCC unroll 16
      for (size_t vector_index = 0; vector_index < InterleavedSum::kPartialSumCount / kLanes<float>;
           ++vector_index) {
        const size_t i = first_rank + vector_index * kLanes<float>;
        const Ints ranks = iota<Ints>() + static_cast<int32_t>(i);
        const Floats other_exp_scores = load(query.exp_scores + i);
        const Floats gain_difference = query.gains[top_rank] - load(query.gains + i);
        const Floats metric_change =
            HasUniformWeights ? clamp(gain_difference, -1.0F, 1.0F)
                              : gain_difference * (discounts[top_rank] - load(discounts + i));
        const Floats pair_weight =
            metric_change /
            (min_score_distance + compute_abs(query.scores[top_rank] - load(query.scores + i)));
        const Floats misorder_probability =
            (gain_difference > 0 ? other_exp_scores : splat<Floats>(top_exp_score)) /
            (top_exp_score + other_exp_scores);
        // Lanes whose rank is outside (top_rank, row_count) contribute 0.
        const Floats pair_gradient = ((ranks - top_rank - 1) | (row_count - 1 - ranks)) < 0
                                         ? Floats{}
                                         : pair_weight * misorder_probability;
        const Floats pair_hessian =
            pair_gradient == 0 ? Floats{} : compute_abs(pair_gradient) * (1 - misorder_probability);
        store(query.gradients + i, load(query.gradients + i) + pair_gradient);
        store(query.hessians + i, load(query.hessians + i) + pair_hessian);
        top_gradient.partial_sums[vector_index] -= pair_gradient;
        top_hessian.partial_sums[vector_index] += pair_hessian;
        lambda_sum.partial_sums[vector_index] += compute_abs(pair_gradient);
      }
    }
    query.gradients[top_rank] += top_gradient.compute_total();
    query.hessians[top_rank] += top_hessian.compute_total();
  }
  return 2 * lambda_sum.compute_total();
}

float accumulate_pair_gradients(const RankedQuery& query) {
  return query.has_uniform_weights ? accumulate_weighted_pairs<true>(query)
                                   : accumulate_weighted_pairs<false>(query);
}

constexpr RankingKernels kTable{accumulate_pair_gradients};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(RankingKernels)
