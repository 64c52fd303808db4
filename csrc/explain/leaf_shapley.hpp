// The Shapley values of one leaf.
//
// Each feature j on the leaf's path passes a fraction z_j of the weight when it is absent from the
// coalition, and o_j when it is present: 1 if the row is on the path, and 0 if not. The leaf
// contributes its value times the product of those fractions. By Owen's formula, the Shapley value
// of feature i is the leaf value times the integral over t in (0, 1) of
//
//   (o_i - z_i) * product over j != i of (z_j (1 - t) + o_j t).
//
// The integrand is a polynomial, so quadrature is exact. Every factor is in [0, 1] and nothing is
// subtracted from a product, so the accuracy does not degrade with depth.
#pragma once

#include <cstdint>
#include <span>

#include "explain/quadrature.hpp"
#include "model/tree.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// The quadrature points that the kernel keeps in registers.
inline constexpr size_t kMaxPointsPerPass = 8;

// One distinct feature of a path.
struct PathElement {
  uint32_t feature;        // of the ShapFeatureMap
  double zero_fraction;    // z
  const int64_t* on_path;  // by row: nonzero if o is 1
};

// The leaf's value in one raw score, and the sums that receive its Shapley values.
struct LeafOutput {
  double* sums;
  double value;
};

// The sum for index i and a row is at LeafOutput::sums[i * row_count + row]. If
// `interaction_stride` is 0, i is the feature. Otherwise features a and b have index
// a * interaction_stride + b: their interaction is the total of (a, b) and (b, a), and (a, a) holds
// the entire Shapley value of a.
struct LeafShapleyInput {
  std::span<const PathElement> path;
  std::span<const LeafOutput> outputs;
  const QuadratureRule& quadrature;
  double weight;
  size_t row_count;  // a multiple of 8
  size_t interaction_stride;
  double* scratch;  // 3 * kMaxPointsPerPass values per path element
};

struct LeafShapleyKernels {
  // Sets on_path[i] if parent_on_path[i] is set and the threshold split sends values[i] to the
  // child that `is_left` selects.
  void (*update_path_flags)(const Tree::Split& split, bool is_left, const double* values,
                            const int64_t* parent_on_path, size_t row_count, int64_t* on_path);
  void (*accumulate_shap_values)(const LeafShapleyInput& input);
};
GBDT_DECLARE_KERNELS(LeafShapleyKernels);

}  // namespace gbdt
