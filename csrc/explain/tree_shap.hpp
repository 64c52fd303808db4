// TreeSHAP for a block of rows: traverses a tree depth-first, maintains the path's features, and
// accumulates the Shapley values of each leaf (see leaf_shapley.hpp).
#pragma once

#include <vector>

#include "explain/feature_map.hpp"
#include "explain/leaf_shapley.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

// The values of ShapFeatureMap::used_slots for a range of rows, in column-major order.
struct SlotMatrix {
  size_t row_count = 0;
  size_t stride = 0;  // between consecutive slots; a multiple of 8
  AlignedBuffer<double> values{};

  const double* get_values(size_t value_index) const { return &values[value_index * stride]; }
};

class TreeShapTraversal {
 public:
  // `background` has no rows for path-dependent values. `interaction_stride` is as in
  // LeafShapleyInput.
  TreeShapTraversal(const ShapFeatureMap& features, const SlotMatrix& background,
                    size_t interaction_stride, ThreadPool& pool);

  // The sums of raw score k start at sums[k * score_stride], with the layout of LeafShapleyInput.
  void add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                const SlotMatrix& explained, double* sums, size_t score_stride);

 private:
  // A split on the path to the current node.
  struct StackFrame {
    ChildIndex split;
    int visited_child_count;
    size_t path_index;           // of the split's feature in path_
    PathElement parent_element;  // path_[path_index] before this split
  };

  // Returns PathElement::on_path for one child of the split in `frame`.
  const int64_t* compute_child_flags(const Tree& tree, const StackFrame& frame, bool is_left,
                                     const SlotMatrix& explained);
  void explain_leaf(size_t row_count);
  void explain_leaf_by_pattern(LeafShapleyInput input);
  void explain_leaf_with_background(LeafShapleyInput input);

  const ShapFeatureMap& features_;
  const SlotMatrix& background_;
  size_t interaction_stride_;
  ThreadPool& pool_;
  std::vector<StackFrame> stack_;
  std::vector<PathElement> path_;
  // By depth: the flags of the background rows, then those of the explained rows, to which
  // PathElement::on_path points. At depth 0 every flag is set.
  std::vector<AlignedBuffer<int64_t>> path_flags_;
  std::vector<LeafOutput> leaf_outputs_;
  std::vector<QuadratureRule> quadrature_rules_;  // by point count, computed on first use
  std::vector<double> kernel_scratch_;
  std::vector<RowIndex> background_order_;
  std::vector<RowIndex> partition_scratch_;
  std::vector<PathElement> background_path_;  // path_, with the zero fractions of a background row
  std::vector<double>
      unit_shap_values_;  // for a leaf value of 1: by path index, then row or pattern
};

inline bool goes_left(const Tree& tree, const Tree::Split& split, double value) {
  if (std::isnan(value)) return split.missing_left;
  return split.category_set_index < 0
             ? value <= split.threshold
             : contains_category(tree.category_sets[split.category_set_index],
                                 static_cast<size_t>(value));
}

// Adds `probability` times the leaf's contribution to each raw score.
inline void add_leaf_scores(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                            size_t leaf, double probability, std::span<double> scores) {
  tree.for_each_leaf_value(leaf, [&](size_t output, double value) {
    for (const auto [score, factor] : ensemble_term.output_factors[tree.first_output + output])
      scores[score] += probability * factor * value;
  });
}

// The fraction of a split's cover that goes to one child.
inline double compute_cover_fraction(double child_cover, double parent_cover) {
  return parent_cover > 0 ? child_cover / parent_cover : 0.5;
}

}  // namespace gbdt
