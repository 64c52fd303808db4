// Multiclass log loss, with one raw score per class. The labels are either one column of class
// indices or one column of probabilities per class.
#pragma once

#include "loss/loss.hpp"

namespace gbdt {

class SoftmaxLoss final : public Loss {
 public:
  SoftmaxLoss(const LabelInfo& label_info, LossTraits traits)
      : Loss(label_info, traits), log_normalizers_(label_info.row_count) {}

  BaseScoreEstimate estimate_base_scores(ThreadPool& pool) const override;
  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override;
  void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                         double* gradients, double* hessians) const override;
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

  // All K classes are updated simultaneously with a diagonal hessian. Friedman's factor K / (K - 1)
  // makes that the exact Newton step when the classes are equally likely.
  double get_hessian_factor() const {
    const auto class_count = static_cast<double>(traits().output_count);
    return class_count / std::max(class_count - 1, 1.0);
  }

 private:
  AlignedBuffer<double> log_normalizers_;  // log(sum(exp(scores))) of each row
};

struct SoftmaxKernels {
  void (*compute_log_sum_exp)(const ScoreMatrix& scores, IndexRange block, double* out);
  // If `class_index` is negative, `labels` are probabilities; otherwise they are class indices.
  void (*compute_gradients)(const double* scores, const double* log_normalizers,
                            const double* labels, double class_index, double hessian_factor,
                            size_t count, double* gradients, double* hessians);
};
GBDT_DECLARE_KERNELS(SoftmaxKernels);

}  // namespace gbdt
