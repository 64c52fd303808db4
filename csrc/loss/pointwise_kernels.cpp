#include "loss/gradient_pair.hpp"
#include "loss/pointwise.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "loss/pointwise_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

template <class Formula>
void compute_gradients(const double* scores, const double* labels, size_t count, double parameter,
                       double* gradients, double* hessians) {
#pragma GCC unroll 2
  for (size_t i = 0; i < count; i += kLanes<double>) {
    const Derivatives derivatives =
        Formula::compute_derivatives(load(scores + i), load(labels + i), parameter);
    store(gradients + i, derivatives.gradient);
    store(hessians + i, derivatives.hessian);
  }
}

template <class Formula>
void compute_losses(const double* scores, const double* labels, size_t count, double parameter,
                    double* out) {
  for (size_t i = 0; i < count; i += kLanes<double>) {
    store(out + i, Formula::compute_loss(load(scores + i), load(labels + i), parameter));
  }
}

template <class Formula>
constexpr PointwiseKernels::FormulaKernels kKernels{compute_gradients<Formula>,
                                                    compute_losses<Formula>};

// In the order of the PointwiseFormula enumerators.
constexpr PointwiseKernels kTable{{kKernels<SquaredError>, kKernels<Logistic>, kKernels<Poisson>,
                                   kKernels<Gamma>, kKernels<Tweedie>, kKernels<Huber>,
                                   kKernels<Quantile>}};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(PointwiseKernels)
