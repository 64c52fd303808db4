// The parameters of gradient-based sampling for one output of a tree.
#pragma once

namespace gbdt {

// In gradient-based sampling a row is sampled with probability min(1, norm / threshold), where
// `norm` is the Euclidean norm of its gradients and scaled hessians (minimal variance sampling,
// Ibragimov and Gusev 2019). Both factors include the division by the threshold.
struct ImportanceFactors {
  double gradient_factor = 1;
  double hessian_factor = 1;
};

}  // namespace gbdt
