#include "loss/softmax.hpp"

#include <algorithm>

#include "simd/math_kernels.hpp"

namespace gbdt {

Loss::BaseScoreEstimate SoftmaxLoss::estimate_base_scores(ThreadPool& pool) const {
  std::vector<double> priors;
  if (label_info().class_count > 0)
    priors = label_info().compute_class_fractions(traits().output_count);
  while (priors.size() < traits().output_count) {
    const Column& labels = label_info().labels[priors.size()];
    priors.push_back(label_info().compute_weighted_mean(
        pool, [&](IndexRange block, double* out) { labels.read(block, out); }));
  }
  for (double& prior : priors) prior = portable_log(std::max(prior, 0x1p-52));
  return {.scores = priors, .is_optimal = label_info().offsets.empty()};
}

void SoftmaxLoss::prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) {
  pool.parallel_for_blocks(label_info().row_count, [&](IndexRange block) {
    get_kernels<SoftmaxKernels>().compute_log_sum_exp(scores, block,
                                                      &log_normalizers_[block.begin]);
  });
}

void SoftmaxLoss::compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                                    double* gradients, double* hessians) const {
  Block<double> labels;
  label_info().get_labels(output).read(block, labels.data());
  get_kernels<SoftmaxKernels>().compute_gradients(
      scores.data_at(output, block.begin), &log_normalizers_[block.begin], labels.data(),
      label_info().class_count > 0 ? static_cast<double>(output) : -1, get_hessian_factor(),
      block.size(), gradients, hessians);
}

void SoftmaxLoss::compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const {
  Block<double> labels;
  std::copy_n(&log_normalizers_[block.begin], block.size(), out);
  for (size_t k = 0; k < label_info().labels.size(); ++k) {
    label_info().labels[k].read(block, labels.data());
    for (size_t i = 0; i < block.size(); ++i) {
      const size_t row = block.begin + i;
      out[i] -= label_info().class_count > 0 ? *scores.data_at(static_cast<size_t>(labels[i]), row)
                                             : labels[i] * *scores.data_at(k, row);
    }
  }
}

}  // namespace gbdt
