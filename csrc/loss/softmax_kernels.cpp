#include "loss/gradient_pair.hpp"
#include "loss/softmax.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "loss/softmax_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// `out` first stores each row's maximum score.
void compute_log_sum_exp(const ScoreMatrix& scores, IndexRange block, double* out) {
  const size_t count = block.size();
  alignas(64) double exp_sums[kBlockRows] = {};
  for (size_t k = 0; k < scores.output_count(); ++k) {
    const double* class_scores = scores.data_at(k, block.begin);
    for (size_t i = 0; i < count; i += kLanes<double>) {
      store(out + i, k == 0 ? load(class_scores + i) : max(load(class_scores + i), load(out + i)));
    }
  }
  for (size_t k = 0; k < scores.output_count(); ++k) {
    const double* class_scores = scores.data_at(k, block.begin);
    for (size_t i = 0; i < count; i += kLanes<double>) {
      store(exp_sums + i,
            load(exp_sums + i) + compute_shifted_exp(load(class_scores + i), load(out + i)));
    }
  }
  for (size_t i = 0; i < count; i += kLanes<double>) {
    store(out + i, compute_log_normalizer(load(exp_sums + i), load(out + i)));
  }
}

void compute_gradients(const double* scores, const double* log_normalizers, const double* labels,
                       double class_index, double hessian_factor, size_t count, double* gradients,
                       double* hessians) {
  for (size_t i = 0; i < count; i += kLanes<double>) {
    const GradientPair<Doubles> derivatives = compute_softmax_derivatives(
        load(scores + i), load(log_normalizers + i), load(labels + i), class_index, hessian_factor);
    store(gradients + i, derivatives.gradient);
    store(hessians + i, derivatives.hessian);
  }
}

constexpr SoftmaxKernels kTable{compute_log_sum_exp, compute_gradients};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SoftmaxKernels)
