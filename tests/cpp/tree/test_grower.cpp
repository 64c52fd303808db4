// The grower and its constraints, on a back end without rows.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/random.hpp"
#include "tree/grower.hpp"
#include "tree/monotone.hpp"

namespace gbdt::testing {
namespace {

constexpr int64_t kRootRowCount = 3000;

// Returns one feature for each of `columns`.
std::vector<Feature> make_features(const std::vector<ColumnIndex>& columns) {
  std::vector<Feature> features(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) features[i].column = columns[i];
  return features;
}

// Returns a split that depends only on the node's path. Gains are small integers, so ties are
// frequent and a child may exceed its parent. The `feature` is a hash that identifies the node.
SplitInfo sample_split(uint64_t node_seed, int64_t row_count) {
  const auto left_count = static_cast<int64_t>(1 + sample_integer(node_seed, 0, row_count - 1));
  SplitInfo split;
  split.gain = static_cast<double>(sample_integer(node_seed, 1, 12));
  split.feature = static_cast<FeatureIndex>(derive_seed(node_seed, 2));
  split.child_row_counts = {left_count, row_count - left_count};
  return split;
}

class FakeGrowerBackend final : public GrowerBackend {
 public:
  explicit FakeGrowerBackend(size_t max_batch_size) : max_batch_size_(max_batch_size) {}

  int64_t root_row_count() const override { return kRootRowCount; }
  size_t get_max_batch_size() const override { return max_batch_size_; }
  void evaluate_root(SplitQuery& root) override { evaluate_node(root, kRootRowCount); }

  void expand_nodes(std::span<ExpandEntry> batch) override {
    CHECK(batch.size() <= max_batch_size_);
    ++batch_count;
    for (ExpandEntry& entry : batch) {
      CHECK(pending_nodes.erase(entry.parent) == 1);
      ++expansion_count;
      for (size_t side = 0; side < 2; ++side) {
        evaluate_node(entry.children[side], entry.split.child_row_counts[side]);
      }
    }
  }

  void release_node(NodeId node) override { pending_nodes.erase(node); }

  size_t batch_count = 0;
  size_t expansion_count = 0;
  std::set<NodeId> pending_nodes;  // have a valid split, and are neither expanded nor released

 private:
  void evaluate_node(SplitQuery& query, int64_t row_count) {
    if (query.should_evaluate) query.best_split = sample_split(query.constraints.seed, row_count);
    if (query.best_split.is_valid()) pending_nodes.insert(query.node);
  }

  size_t max_batch_size_;
};

// Splits the best leaf until a limit is reached. Ties go to the lowest leaf index. The left child
// keeps its parent's leaf index.
std::vector<BinnedTree::InternalNode> grow_one_leaf_at_a_time(const TreeLimits& limits,
                                                              const TreeConstraints& constraints,
                                                              uint64_t seed) {
  struct Leaf {
    NodePath path;
    SplitInfo split;
  };
  const auto make_leaf = [&](const NodePath& path, int64_t row_count) {
    if (row_count < 2 * limits.min_leaf_rows || path.depth >= limits.max_depth)
      return Leaf{path, {}};
    return Leaf{path, sample_split(constraints.get_node_constraints(path, {}).seed, row_count)};
  };
  std::vector<Leaf> leaves{make_leaf({.seed = seed}, kRootRowCount)};
  std::vector<BinnedTree::InternalNode> nodes;
  while (leaves.size() < limits.max_leaves) {
    const auto best =
        std::ranges::max_element(leaves, {}, [](const Leaf& leaf) { return leaf.split.gain; });
    if (!best->split.is_valid()) break;
    const ChildIndex best_leaf = encode_leaf(best - leaves.begin());
    for (BinnedTree::InternalNode& node : nodes) {
      std::ranges::replace(node.children, best_leaf, static_cast<ChildIndex>(nodes.size()));
    }
    const auto [path, split] = *best;
    nodes.push_back({split, {best_leaf, encode_leaf(leaves.size())}});
    *best = make_leaf(constraints.make_child_path(path, split, 0), split.child_row_counts[0]);
    leaves.push_back(
        make_leaf(constraints.make_child_path(path, split, 1), split.child_row_counts[1]));
  }
  return nodes;
}

bool are_nodes_equal(const BinnedTree::InternalNode& left, const BinnedTree::InternalNode& right) {
  return left.split.feature == right.split.feature && left.children == right.children;
}

TEST_CASE("Grower: batched and speculative growth equals splitting one leaf at a time") {
  const TreeConstraints constraints({}, {});
  BinnedTree tree;
  size_t discarded_count = 0;
  size_t saved_batch_count = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    TreeLimits limits{.max_leaves = 2 + seed,
                      .max_depth = seed % 3 == 0 ? 5U : 100U,
                      .min_leaf_rows = seed % 2 == 0 ? 1 : 40};
    const auto expected_nodes = grow_one_leaf_at_a_time(limits, constraints, seed);
    for (const size_t max_batch_size : {1, 3, 64}) {
      for (const double expected_cutoff_gain : {HUGE_VAL, 6.0, 0.0}) {
        CAPTURE(max_batch_size);
        CAPTURE(expected_cutoff_gain);
        limits.expected_cutoff_gain = expected_cutoff_gain;
        FakeGrowerBackend backend(max_batch_size);
        grow_tree(backend, limits, constraints, seed, tree);
        CHECK(std::ranges::equal(tree.internal_nodes, expected_nodes, are_nodes_equal));
        CHECK(tree.leaves.size() == expected_nodes.size() + 1);
        CHECK(backend.expansion_count == expected_nodes.size() + tree.discarded_nodes.size());
        CHECK(backend.pending_nodes.empty());
        discarded_count += tree.discarded_nodes.size();
        saved_batch_count += backend.expansion_count - backend.batch_count;
      }
    }
  }
  CHECK(discarded_count > 0);
  CHECK(saved_batch_count > 0);
}

TEST_CASE("Grower: depth-first growth without a leaf limit finds the same splits") {
  const TreeConstraints constraints({}, {});
  const TreeLimits limits{.max_leaves = TreeLimits::kUnlimited, .max_depth = 7, .min_leaf_rows = 5};
  const auto collect_features = [](const std::vector<BinnedTree::InternalNode>& nodes) {
    std::multiset<FeatureIndex> features;
    for (const BinnedTree::InternalNode& node : nodes) features.insert(node.split.feature);
    return features;
  };
  for (uint64_t seed = 0; seed < 10; ++seed) {
    FakeGrowerBackend backend(8);
    BinnedTree tree;
    grow_tree(backend, limits, constraints, seed, tree);
    CHECK(collect_features(tree.internal_nodes) ==
          collect_features(grow_one_leaf_at_a_time(limits, constraints, seed)));
  }
}

using FeatureMask = std::vector<uint8_t>;

FeatureMask get_feature_mask(const TreeConstraints& constraints, const NodePath& path) {
  FeatureMask mask(constraints.get_mask_size());
  constraints.get_node_constraints(path, mask);
  return mask;
}

TEST_CASE("TreeConstraints: allows the interaction groups that contain the path's columns") {
  const TreeConstraints constraints(
      make_features({0, 1, 2, 3}),
      {.monotone_directions = {}, .interaction_groups = {{1, 0}, {1, 2}, {3}}});
  const auto make_child_path = [&](const NodePath& path, FeatureIndex feature) {
    SplitInfo split;
    split.feature = feature;
    return constraints.make_child_path(path, split, 0);
  };
  CHECK(get_feature_mask(constraints, {}) == FeatureMask{1, 1, 1, 1});
  CHECK(get_feature_mask(constraints, make_child_path({}, 3)) == FeatureMask{0, 0, 0, 1});
  const NodePath path = make_child_path({}, 1);
  CHECK(get_feature_mask(constraints, path) == FeatureMask{1, 1, 1, 0});
  CHECK(get_feature_mask(constraints, make_child_path(path, 2)) == FeatureMask{0, 1, 1, 0});
}

TEST_CASE("TreeConstraints: samples columns uniformly, each with all of its features") {
  const TreeConstraints constraints(
      make_features({0, 1, 2, 4, 5, 5}),
      {.sample_fraction = 0.3, .monotone_directions = {}, .interaction_groups = {}});
  std::array<int, 5> selection_counts{};
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const FeatureMask mask = get_feature_mask(constraints, {.seed = seed});
    REQUIRE(mask[4] == mask[5]);
    REQUIRE(std::count(mask.begin(), mask.begin() + 5, 1) == 2);  // ceil(0.3 * 5)
    for (size_t i = 0; i < selection_counts.size(); ++i) selection_counts[i] += mask[i];
  }
  for (const int count : selection_counts) CHECK(std::abs(count - 400) < 60);
}

TEST_CASE("TreeConstraints: a monotone split bounds its children at the mid value") {
  const TreeConstraints constraints(make_features({0}),
                                    {.monotone_directions = {1}, .interaction_groups = {}});
  const NodePath parent{.bounds = {.lower = -3, .upper = 4}};
  const auto get_bounds = [&](int8_t direction, size_t side) {
    SplitInfo split;
    split.monotone_direction = direction;
    split.mid_value = 1;
    const ValueBounds bounds = constraints.make_child_path(parent, split, side).bounds;
    return std::pair(bounds.lower, bounds.upper);
  };
  CHECK(get_bounds(1, 0) == std::pair(-3.0, 1.0));
  CHECK(get_bounds(1, 1) == std::pair(1.0, 4.0));
  CHECK(get_bounds(-1, 0) == std::pair(1.0, 4.0));
  CHECK(get_bounds(-1, 1) == std::pair(-3.0, 1.0));
  CHECK(get_bounds(0, 0) == std::pair(-3.0, 4.0));
}

TEST_CASE("Monotone constraints: violating leaves get their cover-weighted mean") {
  // The root is increasing, with leaves 0 and 2 on the left and leaf 1 on the right.
  BinnedTree binned_tree;
  binned_tree.internal_nodes = {{{}, {1, encode_leaf(1)}}, {{}, {encode_leaf(0), encode_leaf(2)}}};
  binned_tree.internal_nodes[0].split.monotone_direction = 1;
  binned_tree.leaves = {3, 2, 4};
  Tree tree;
  tree.covers = {1, 3, 1};
  tree.values = {5, 1, -1};
  enforce_monotone_constraints(binned_tree, tree);
  CHECK(tree.values[0] == doctest::Approx(2));
  CHECK(tree.values[1] == tree.values[0]);
  CHECK(tree.values[2] == -1);

  tree.values = {0.5, 1, -1};
  enforce_monotone_constraints(binned_tree, tree);
  CHECK(tree.values == std::vector<double>{0.5, 1, -1});
}

}  // namespace
}  // namespace gbdt::testing
