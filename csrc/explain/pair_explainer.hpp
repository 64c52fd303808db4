// Exact interventional SHAP values of the trees and linear terms that read a pair slot.
// A path through such a tree does not factor into one condition per feature, so TreeShapTraversal
// does not apply. Instead each explained row traverses the tree with a list of subcubes (see
// subcube.hpp), which shares the work among all background rows that take the same branches.
#pragma once

#include <vector>

#include "explain/feature_map.hpp"
#include "explain/subcube.hpp"
#include "explain/tree_shap.hpp"

namespace gbdt {

bool reads_pair_slot(const Tree& tree, const ShapFeatureMap& features);

class PairExplainer {
 public:
  // `interaction_stride` is as in LeafShapleyInput.
  PairExplainer(const Model& model, const AdditiveForm& form, const ShapFeatureMap& features,
                const SlotMatrix& background, size_t interaction_stride);

  // `sums` has the layout of TreeShapTraversal::add_tree, with `sums_per_score` sums for each row
  // and raw score.
  void add_values(const SlotMatrix& explained, size_t sums_per_score, ThreadPool& pool,
                  double* sums) const;

 private:
  class Worker;

  // A split or a leaf. Each tree's nodes are stored in preorder.
  struct PathNode {
    ChildIndex child;
    uint32_t list_index;       // twice the depth, plus 1 for a right child
    uint32_t path_size;        // the distinct features of the splits above
    uint32_t subtree_end = 0;  // in nodes_
    // The split's features and their path indices. The two are equal unless it reads a pair slot.
    std::array<uint32_t, 2> features{};
    std::array<uint32_t, 2> path_indices{};
  };

  struct PairTree {
    const Tree* tree;
    const AdditiveForm::EnsembleTerm* ensemble_term;
    IndexRange node_range;
    size_t max_path_size;
  };

  void add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term);
  void make_beta_table();

  const Model& model_;
  const ShapFeatureMap& features_;
  const SlotMatrix& background_;
  size_t interaction_stride_;
  size_t score_count_;
  std::vector<PairTree> trees_;
  std::vector<PathNode> nodes_;
  std::vector<const AdditiveForm::LinearTerm*> linear_terms_;
  size_t max_path_size_ = 0;
  size_t list_count_ = 0;
  std::vector<double> beta_values_;  // (max_path_size_ + 2) squared, from p = q = -1
};

}  // namespace gbdt
