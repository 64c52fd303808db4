#include "explain/leaf_shapley.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

void update_path_flags(const Tree::Split& split, bool is_left, const double* values,
                       const int64_t* parent_on_path, size_t row_count, int64_t* on_path) {
  const double threshold = split.threshold;
  const int64_t inversion_mask = is_left == split.missing_left ? -1 : 0;
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    const Doubles value = load(values + i);
    const Longs is_opposite_to_missing =
        split.missing_left ? value > threshold : value <= threshold;
    store(on_path + i, load(parent_on_path + i) & (is_opposite_to_missing ^ inversion_mask));
  }
}

// Accumulates PointCount quadrature points. Each lane is a row, and the product at each point stays
// in a register.
template <size_t PointCount>
class QuadraturePass {
 public:
  QuadraturePass(const LeafShapleyInput& input, size_t first_point)
      : input_(input), factors_(reinterpret_cast<Factors*>(input.scratch)) {
    const double* points = &input.quadrature.points[first_point];
    for (size_t q = 0; q < PointCount; ++q) {
      weights_[q] = input.weight * input.quadrature.weights[first_point + q];
      off_path_slopes_[q] = -1 / (1 - points[q]);
    }
    for (size_t j = 0; j < input.path.size(); ++j) {
      const double zero_fraction = input.path[j].zero_fraction;
      Factors factors;
      for (size_t q = 0; q < PointCount; ++q) {
        factors.off_path[q] = zero_fraction * (1 - points[q]);
        factors.on_path[q] = factors.off_path[q] + points[q];
        factors.on_path_slopes[q] = (1 - zero_fraction) / factors.on_path[q];
      }
      factors_[j] = factors;
    }
  }

  void accumulate_rows() const {
    for (size_t row = 0; row < input_.row_count; row += kLanes<double>) {
      Products products;
      for (size_t q = 0; q < PointCount; ++q) products[q] = splat<Doubles>(weights_[q]);
      for (size_t j = 0; j < input_.path.size(); ++j)
        multiply_products(products, j, row, factors_[j].on_path, factors_[j].off_path);
      add_to_sums(products, row, 0, 0, input_.interaction_stride + 1);
      for (size_t j = 0; input_.interaction_stride > 0 && j + 1 < input_.path.size(); ++j) {
        Products derivatives = products;
        multiply_products(derivatives, j, row, factors_[j].on_path_slopes, off_path_slopes_);
        add_to_sums(derivatives, row, j + 1, input_.path[j].feature * input_.interaction_stride, 1);
      }
    }
  }

 private:
  using PointValues = std::array<double, PointCount>;
  using Products = std::array<Doubles, PointCount>;

  // A feature's factor in the product, for o = 1 and o = 0. A slope is (o - z) / factor, so
  // multiplying the product by the slope replaces that factor with (o - z).
  struct Factors {
    PointValues on_path;
    PointValues off_path;
    PointValues on_path_slopes;  // off_path_slopes_ does not depend on z
  };

  [[gnu::always_inline]] void multiply_products(Products& products, size_t path_index, size_t row,
                                                const PointValues& on_path,
                                                const PointValues& off_path) const {
    const Longs is_on_path = load(input_.path[path_index].on_path + row);
#pragma GCC unroll 8
    for (size_t q = 0; q < PointCount; ++q)
      products[q] *= is_on_path != 0 ? splat<Doubles>(on_path[q]) : splat<Doubles>(off_path[q]);
  }

  [[gnu::always_inline]] static Doubles compute_dot_product(const Products& products,
                                                            const PointValues& slopes) {
    Doubles sum = products[0] * slopes[0];
#pragma GCC unroll 8
    for (size_t q = 1; q < PointCount; ++q) sum += products[q] * slopes[q];
    return sum;
  }

  // Adds the integral for each path element from `first_path_index` to the sums with index
  // base_index + feature * feature_stride.
  [[gnu::always_inline]] void add_to_sums(const Products& products, size_t row,
                                          size_t first_path_index, size_t base_index,
                                          size_t feature_stride) const {
    const Doubles off_path_integral = compute_dot_product(products, off_path_slopes_);
    for (size_t j = first_path_index; j < input_.path.size(); ++j) {
      const PathElement& element = input_.path[j];
      const Doubles on_path_integral = compute_dot_product(products, factors_[j].on_path_slopes);
      const Doubles integral =
          load(element.on_path + row) != 0 ? on_path_integral : off_path_integral;
      const size_t offset =
          (base_index + element.feature * feature_stride) * input_.row_count + row;
      for (const auto [sums, value] : input_.outputs)
        store(sums + offset, load(sums + offset) + integral * value);
    }
  }

  LeafShapleyInput input_;
  Factors* factors_;
  PointValues weights_;
  PointValues off_path_slopes_;
};

// Accumulates up to PointCount of the points that remain from `first_point`.
template <size_t PointCount = kMaxPointsPerPass>
void accumulate_points(const LeafShapleyInput& input, size_t first_point) {
  if constexpr (PointCount > 1) {
    if (first_point + PointCount > input.quadrature.points.size()) {
      accumulate_points<PointCount - 1>(input, first_point);
      return;
    }
  }
  QuadraturePass<PointCount>(input, first_point).accumulate_rows();
}

void accumulate_shap_values(const LeafShapleyInput& input) {
  for (size_t first_point = 0; first_point < input.quadrature.points.size();
       first_point += kMaxPointsPerPass)
    accumulate_points(input, first_point);
}

constexpr LeafShapleyKernels kTable{.update_path_flags = update_path_flags,
                                    .accumulate_shap_values = accumulate_shap_values};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(LeafShapleyKernels)
