// Derives a node's constraints from its path: column sampling, interaction constraints and
// monotone bounds.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "binning/binned_matrix.hpp"
#include "params/feature_constraints.hpp"
#include "runtime/types.hpp"
#include "tree/grower_backend.hpp"

namespace gbdt {

// The columns that one tree may use.
struct TreeColumnSample {
  std::vector<uint8_t> column_mask;   // by column
  std::vector<uint8_t> feature_mask;  // by feature; empty if the tree may use all features
  uint64_t level_seed = 0;
};

// The state accumulated from the root to a node.
struct NodePath {
  // Derived from the left and right turns, so sampling is independent of the expansion order.
  uint64_t seed = 0;
  size_t depth = 0;
  ValueBounds bounds{};
  std::vector<uint32_t> interaction_groups{};     // the groups containing every column on the path
  const TreeColumnSample* tree_sample = nullptr;  // if null, the tree may use all columns
};

class TreeConstraints {
 public:
  TreeConstraints(std::span<const Feature> features, ColumnConstraints column_constraints);

  // Returns nullopt unless columns are sampled for each tree or level.
  std::optional<TreeColumnSample> sample_tree_columns(uint64_t tree_seed) const;
  // `side` is 0 for the left child and 1 for the right child.
  NodePath make_child_path(const NodePath& parent, const SplitInfo& split, size_t side) const;
  // The number of features if the nodes of a tree have different feature masks, and otherwise 0.
  size_t get_mask_size() const;
  // The result refers to `feature_mask`, which has get_mask_size() elements, or to
  // `path.tree_sample`.
  NodeConstraints get_node_constraints(const NodePath& path, std::span<uint8_t> feature_mask) const;

 private:
  // Returns a mask by column.
  std::vector<uint8_t> get_allowed_columns(const NodePath& path) const;
  void fill_feature_mask(std::span<const uint8_t> column_mask,
                         std::span<uint8_t> feature_mask) const;

  ColumnConstraints column_constraints_;
  std::vector<ColumnIndex> feature_columns_;  // by feature
  std::vector<int8_t> monotone_directions_;   // by feature
  std::vector<uint8_t> has_feature_;          // by column
};

}  // namespace gbdt
