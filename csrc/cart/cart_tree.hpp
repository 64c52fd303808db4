// Builds the CART trees of forests and AdaBoost, one at a time, on one thread.
#pragma once

#include "cart/cart_backend.hpp"
#include "predict/engines/split_sequence.hpp"
#include "tree/grower.hpp"

namespace gbdt {

struct CartTreeConfig {
  CartSplitConfig split_config;
  TreeLimits limits;
  std::vector<int8_t> monotone_directions{};  // one per column; empty if no column is monotone
  bool uses_hard_voting = false;              // a leaf stores only its majority class
};

class CartTreeBuilder {
 public:
  CartTreeBuilder(const ForestDataset& dataset, const CartTreeConfig& config, ThreadPool& pool);

  // Each leaf stores the mean labels of its rows, or their class fractions. Rows of weight 0 are
  // excluded.
  Tree build_tree(std::span<const float> weights, uint64_t seed);

  // These two describe the most recent tree.
  std::span<const BinnedSplit> binned_splits() const { return binned_splits_; }
  std::span<const SampledRow> get_leaf_rows(size_t leaf) const {
    return backend_.get_node_rows(binned_tree_.leaves[leaf]);
  }

 private:
  void add_classification_leaf(std::span<const SampledRow> rows, Tree& tree);
  void add_regression_leaf(std::span<const SampledRow> rows, Tree& tree) const;
  void apply_monotone_constraints(Tree& tree) const;

  const ForestDataset& dataset_;
  const CartTreeConfig& config_;
  TreeConstraints constraints_;
  TreeSample sample_;
  CartBackend backend_;
  BinnedTree binned_tree_;
  std::vector<BinnedSplit> binned_splits_;
  std::vector<double> class_weights_;  // all zero between leaves
  std::vector<uint32_t> leaf_classes_;
};

}  // namespace gbdt
