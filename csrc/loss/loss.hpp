// The interface of a loss function, bound to the labels of one dataset.
//
// Gradients, hessians and loss values are unweighted: the caller applies the sample weights. Output
// arrays have the capacity of a Block, because kernels may write past block.size() to the end of a
// SIMD vector.
#pragma once

#include <optional>
#include <vector>

#include "data/label_info.hpp"
#include "data/score_matrix.hpp"
#include "model/link.hpp"

namespace gbdt {

struct LossTraits {
  size_t output_count = 1;
  LinkKind link = LinkKind::identity;
  // Whether gradients are unbounded, so that the largest may not reflect the scale of the others.
  bool is_heavy_tailed = false;
  // Whether a row's gradient depends on the labels of other rows.
  bool has_row_dependencies = false;
  // Whether the labels are bounds on the target, so that they cannot be clipped or averaged.
  bool has_censored_labels = false;
};

class Loss {
 public:
  Loss(const LabelInfo& label_info, LossTraits traits) : label_info_(label_info), traits_(traits) {}
  virtual ~Loss() = default;

  const LabelInfo& label_info() const { return label_info_; }
  const LossTraits& traits() const { return traits_; }

  // The largest absolute change that one tree may make to the raw score of `output`. Where the
  // hessian can approach zero, as for a rare class, an unclamped Newton step is unbounded.
  double get_max_delta_step(size_t output) const;

  // The initial value for fit_base_score(), which skips its search if `is_optimal` is true.
  struct BaseScoreEstimate {
    std::vector<double> scores;
    bool is_optimal = false;
  };
  virtual BaseScoreEstimate estimate_base_scores(ThreadPool& /*pool*/) const {
    return {.scores = std::vector<double>(traits_.output_count)};
  }

  // Specifies leaf values that are not computed from gradient sums. The value is the `quantile` of
  // the leaf's residuals plus, if `huber_delta` is nonzero, one Newton step on the Huber loss from
  // that quantile.
  struct LeafQuantile {
    double quantile;
    double huber_delta;
  };
  virtual std::optional<LeafQuantile> get_leaf_quantile(size_t /*output*/) const {
    return std::nullopt;
  }

  // Must be called whenever `scores` changes. Afterwards, the gradients of one output do not depend
  // on the scores of other outputs, so the trees of one round can be fitted in any order.
  virtual void prepare_scores(const ScoreMatrix& /*scores*/, ThreadPool& /*pool*/) {}

  // Writes the gradients and hessians of `output` for the rows of `block`. Hessians are
  // non-negative.
  virtual void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                                 double* gradients, double* hessians) const = 0;

  // Writes each row's loss, scaled so that the mean is scikit-learn's metric of the same name.
  virtual void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const = 0;

 private:
  const LabelInfo& label_info_;
  LossTraits traits_;
};

// Returns a matrix of all local rows, with the weighted gradients of `output` in column 0 and the
// weighted hessians in column 1.
ScoreMatrix compute_weighted_gradients(const Loss& loss, const ScoreMatrix& scores, size_t output,
                                       ThreadPool& pool);

// Base class of losses that compute and store all gradients and hessians in prepare_scores().
class PrecomputedGradientLoss : public Loss {
 public:
  PrecomputedGradientLoss(const LabelInfo& label_info, LossTraits traits)
      : Loss(label_info, traits),
        gradients_(label_info.row_count, traits.output_count),
        hessians_(label_info.row_count, traits.output_count) {}

  void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                         double* gradients, double* hessians) const override;

 protected:
  ScoreMatrix gradients_;
  ScoreMatrix hessians_;
};

}  // namespace gbdt
