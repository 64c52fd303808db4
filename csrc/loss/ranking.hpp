// LambdaMART (Burges 2010): each pair of rows in a query with different relevance grades
// contributes a logistic loss, weighted by the change in a metric from swapping the two rows.
#pragma once

#include <vector>

#include "loss/label_gain.hpp"
#include "loss/loss.hpp"

namespace gbdt {

// The metric whose change weights a pair. `uniform` is RankNet.
enum class PairWeight : uint8_t { ndcg, average_precision, uniform };

// Returns 1 / log2(rank + 2) for each rank in [0, count).
std::vector<double> compute_rank_discounts(size_t count);

// One query's rows in descending order of score. Each array is padded to a multiple of 16 elements.
// The weight of a pair is the difference of its gains times the difference of its discounts.
struct RankedQuery {
  size_t row_count;
  // If set, the gains are integers, and the weight of a pair is only the sign of their difference.
  bool has_uniform_weights;
  const float* gains;
  const float* discounts;
  const float* relevant_top_discounts;  // replaces `discounts` if the higher row's gain is positive
  const float* scores;
  const float* exp_scores;  // exp(score - maximum score)
  float* gradients;
  float* hessians;
};

class RankingLoss final : public PrecomputedGradientLoss {
 public:
  // A pair is used only if one of its rows ranks in the top kTruncationLevel.
  static constexpr size_t kTruncationLevel = 32;

  RankingLoss(const LabelInfo& label_info, PairWeight pair_weight, const LabelGain& label_gain);

  // The loss is invariant to a constant shift of the scores.
  BaseScoreEstimate estimate_base_scores(ThreadPool& /*pool*/) const override {
    return {.scores = {0}, .is_optimal = true};
  }
  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override;
  // Throws std::logic_error: there is no per-row loss, and a ranking metric replaces it.
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

 private:
  struct Scratch;

  void set_ndcg_gains(std::span<const RowIndex> rows, std::span<double> gains,
                      std::span<const double> discounts);
  void set_relevance_gains(std::span<const RowIndex> rows, std::span<const double> labels);
  void set_rank_gains(std::span<const RowIndex> rows, std::span<double> labels);
  void sort_by_score(std::span<const RowIndex> rows, const ScoreMatrix& scores,
                     Scratch& scratch) const;
  void compute_query_gradients(std::span<const RowIndex> rows, const ScoreMatrix& scores,
                               Scratch& scratch);

  PairWeight pair_weight_;
  std::vector<float> gains_;  // by row
  std::vector<float> discounts_;
  size_t max_query_size_ = 0;
};

struct RankingKernels {
  // Accumulates each pair's gradients and hessians into `query`. Returns the sum of the absolute
  // gradient contributions.
  float (*accumulate_pair_gradients)(const RankedQuery& query);
};
GBDT_DECLARE_KERNELS(RankingKernels);

}  // namespace gbdt
