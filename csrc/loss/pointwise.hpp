// Pointwise losses: the loss of each raw score depends only on one label of the same row.
#pragma once

#include "loss/loss.hpp"

namespace gbdt {

enum class PointwiseFormula : uint8_t {
  squared_error,
  logistic,
  poisson,
  gamma,
  tweedie,
  huber,
  quantile
};
inline constexpr size_t kPointwiseFormulaCount = 7;

class PointwiseLoss final : public Loss {
 public:
  // Output k uses label column k and parameters[k]. A single label column or parameter is shared by
  // all outputs.
  PointwiseLoss(const LabelInfo& label_info, LossTraits traits, PointwiseFormula formula,
                std::vector<double> parameters = {0})
      : Loss(label_info, traits), formula_(formula), parameters_(std::move(parameters)) {}

  BaseScoreEstimate estimate_base_scores(ThreadPool& pool) const override;
  std::optional<LeafQuantile> get_leaf_quantile(size_t output) const override;
  void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                         double* gradients, double* hessians) const override;
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

  PointwiseFormula formula() const { return formula_; }
  double get_parameter(size_t output) const { return parameters_[output % parameters_.size()]; }

 private:
  PointwiseFormula formula_;
  std::vector<double> parameters_;
};

struct PointwiseKernels {
  struct FormulaKernels {
    void (*compute_gradients)(const double* scores, const double* labels, size_t count,
                              double parameter, double* gradients, double* hessians);
    void (*compute_losses)(const double* scores, const double* labels, size_t count,
                           double parameter, double* out);
  };
  std::array<FormulaKernels, kPointwiseFormulaCount> formulas;

  const FormulaKernels& operator[](PointwiseFormula formula) const {
    return formulas[static_cast<size_t>(formula)];
  }
};
GBDT_DECLARE_KERNELS(PointwiseKernels);

}  // namespace gbdt
