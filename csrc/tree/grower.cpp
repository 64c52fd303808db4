#include "tree/grower.hpp"

#include <deque>
#include <queue>
#include <set>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

class Grower {
 public:
  Grower(GrowerBackend& backend, const TreeLimits& limits, const TreeConstraints& constraints,
         BinnedTree& tree)
      : backend_(backend),
        limits_(limits),
        constraints_(constraints),
        tree_(tree),
        mask_size_(constraints.get_mask_size()),
        feature_masks_(2 * backend.get_max_batch_size() * mask_size_) {}

  void grow(NodePath root_path) {
    tree_.internal_nodes.clear();
    tree_.discarded_nodes.clear();
    tree_.cutoff_gain = 0;
    tree_.leaves.assign(1, kRootNode);
    GrowerNode& root = nodes_.emplace_back(GrowerNode{.path = std::move(root_path)});
    SplitQuery query = make_query(root, backend_.root_row_count(), 0);
    backend_.evaluate_root(query);
    root.split = query.best_split;
    if (!root.split.is_valid()) return;
    if (limits_.is_depthwise) {
      grow_breadth_first();
    } else if (limits_.max_leaves == TreeLimits::kUnlimited) {
      grow_depth_first();
    } else {
      grow_best_first();
    }
  }

 private:
  struct GrowerNode {
    NodeId id = kRootNode;
    NodePath path{};
    SplitInfo split{};
    NodeId left_child = kRootNode;  // the right child is left_child + 1
    // Set when the node is added to the tree.
    size_t leaf_index = 0;
    ChildIndex parent_index = -1;  // in BinnedTree::internal_nodes
    size_t side = 0;

    bool is_expanded() const { return left_child != kRootNode; }
  };

  // A leaf of the tree that has a valid split.
  struct Candidate {
    double gain;
    size_t leaf_index;
    NodeId node;

    bool operator<(const Candidate& other) const {
      return gain != other.gain ? gain > other.gain : leaf_index < other.leaf_index;
    }
  };

  size_t remaining_split_count() const { return limits_.max_leaves - tree_.leaves.size(); }

  // `query_index` is the position among the queries of the batch.
  SplitQuery make_query(const GrowerNode& node, int64_t row_count, size_t query_index) {
    const bool should_evaluate =
        row_count >= 2 * limits_.min_leaf_rows && node.path.depth < limits_.max_depth &&
        (node.id == kRootNode || remaining_split_count() > std::max<size_t>(queue_.size(), 1));
    const std::span<uint8_t> mask =
        feature_masks_.span().subspan(query_index * mask_size_, mask_size_);
    return {.node = node.id,
            .should_evaluate = should_evaluate,
            .constraints = should_evaluate ? constraints_.get_node_constraints(node.path, mask)
                                           : NodeConstraints{},
            .best_split = {}};
  }

  // Appends the two children of nodes_[node_index] to `nodes_`. `entry_index` is the position in
  // the batch.
  ExpandEntry make_expand_entry(size_t node_index, size_t entry_index) {
    GBDT_ASSERT(nodes_[node_index].split.is_valid() && !nodes_[node_index].is_expanded());
    const size_t left_index = nodes_.size();
    nodes_[node_index].left_child = next_id_;
    for (size_t side = 0; side < 2; ++side) {
      nodes_.push_back({.id = next_id_++,
                        .path = constraints_.make_child_path(nodes_[node_index].path,
                                                             nodes_[node_index].split, side)});
    }
    const GrowerNode& parent = nodes_[node_index];
    return {.parent = parent.id,
            .split = parent.split,
            .children = {
                make_query(nodes_[left_index], parent.split.child_row_counts[0], 2 * entry_index),
                make_query(nodes_[left_index + 1], parent.split.child_row_counts[1],
                           2 * entry_index + 1)}};
  }

  // Adds the split of `node` to the tree. `children` points to its two children.
  void apply_split(const GrowerNode& node, GrowerNode* children) {
    GBDT_ASSERT(node.is_expanded() && remaining_split_count() > 0);
    const auto internal_index = static_cast<ChildIndex>(tree_.internal_nodes.size());
    if (node.parent_index >= 0) {
      tree_.internal_nodes[node.parent_index].children[node.side] = internal_index;
    }
    const std::array leaf_indices{node.leaf_index, tree_.leaves.size()};
    tree_.internal_nodes.push_back(
        {node.split, {encode_leaf(leaf_indices[0]), encode_leaf(leaf_indices[1])}});
    tree_.leaves.emplace_back();
    for (size_t side = 0; side < 2; ++side) {
      children[side].leaf_index = leaf_indices[side];
      children[side].parent_index = internal_index;
      children[side].side = side;
      tree_.leaves[leaf_indices[side]] = children[side].id;
    }
  }

  // Uses `nodes_` as a stack of the nodes that have a valid split.
  void grow_depth_first() {
    while (!nodes_.empty()) {
      size_t top = nodes_.size() - 1;
      ExpandEntry entry = make_expand_entry(top, 0);
      backend_.expand_nodes({&entry, 1});
      GrowerNode* children = &nodes_[top + 1];
      apply_split(nodes_[top], children);
      for (size_t side = 0; side < 2; ++side) {
        if (!entry.children[side].best_split.is_valid()) continue;
        nodes_[top] = std::move(children[side]);
        nodes_[top++].split = entry.children[side].best_split;
      }
      nodes_.resize(top);
    }
  }

  // Indexes `nodes_` by node ID.
  void grow_breadth_first() {
    queue_.push_back(kRootNode);
    while (!queue_.empty()) {
      batch_.clear();
      while (batch_.size() < std::min(queue_.size(), backend_.get_max_batch_size())) {
        batch_.push_back(make_expand_entry(queue_[batch_.size()], batch_.size()));
      }
      backend_.expand_nodes(batch_);
      for (const ExpandEntry& entry : batch_) {
        queue_.pop_front();
        apply_split(nodes_[entry.parent], &nodes_[entry.children[0].node]);
        for (const SplitQuery& child : entry.children) {
          if (!child.best_split.is_valid()) continue;
          nodes_[child.node].split = child.best_split;
          if (queue_.size() < remaining_split_count()) {
            queue_.push_back(child.node);
          } else {
            backend_.release_node(child.node);
          }
        }
      }
    }
  }

  // Indexes `nodes_` by node ID.
  void grow_best_first() {
    add_candidate(nodes_[kRootNode]);
    while (!frontier_.empty()) {
      if (!nodes_[frontier_.begin()->node].is_expanded()) expand_batch();
      const GrowerNode& parent = nodes_[frontier_.extract(frontier_.begin()).value().node];
      apply_split(parent, &nodes_[parent.left_child]);
      add_candidate(nodes_[parent.left_child]);
      add_candidate(nodes_[parent.left_child + 1]);
      while (frontier_.size() > remaining_split_count()) {
        const Candidate worst = frontier_.extract(std::prev(frontier_.end())).value();
        tree_.cutoff_gain = std::max(tree_.cutoff_gain, worst.gain);
        discard_subtree(worst.node);
      }
    }
  }

  // Simulates leaf-wise growth over the known splits, and expands the nodes that it reaches. A node
  // is rarely displaced by splits not yet evaluated if it ranks in the first quarter of the
  // remaining splits, or if its gain exceeds `expected_cutoff_gain`.
  void expand_batch() {
    batch_.clear();
    auto leaf = frontier_.begin();
    std::priority_queue<std::pair<double, NodeId>> descendants;  // of expanded leaves, by gain
    for (size_t rank = 0;
         rank < remaining_split_count() && batch_.size() < backend_.get_max_batch_size(); ++rank) {
      if (leaf == frontier_.end() && descendants.empty()) break;
      const bool is_descendant =
          leaf == frontier_.end() || (!descendants.empty() && descendants.top().first > leaf->gain);
      const NodeId id = is_descendant ? descendants.top().second : (leaf++)->node;
      if (is_descendant) descendants.pop();
      if (4 * rank >= remaining_split_count() &&
          nodes_[id].split.gain <= limits_.expected_cutoff_gain) {
        break;
      }
      if (!nodes_[id].is_expanded()) {
        batch_.push_back(make_expand_entry(id, batch_.size()));
        continue;
      }
      for (const GrowerNode& child : std::span(nodes_).subspan(nodes_[id].left_child, 2)) {
        if (child.split.is_valid()) descendants.emplace(child.split.gain, child.id);
      }
    }
    GBDT_ASSERT(!batch_.empty() && batch_.front().parent == frontier_.begin()->node);
    backend_.expand_nodes(batch_);
    for (const ExpandEntry& entry : batch_) {
      for (const SplitQuery& child : entry.children) nodes_[child.node].split = child.best_split;
    }
  }

  void add_candidate(const GrowerNode& node) {
    if (node.split.is_valid()) frontier_.insert({node.split.gain, node.leaf_index, node.id});
  }

  void discard_subtree(NodeId node) {
    backend_.release_node(node);
    if (!nodes_[node].is_expanded()) return;
    discard_subtree(nodes_[node].left_child);
    discard_subtree(nodes_[node].left_child + 1);
    tree_.discarded_nodes.push_back(node);
  }

  GrowerBackend& backend_;
  const TreeLimits& limits_;
  const TreeConstraints& constraints_;
  BinnedTree& tree_;
  size_t mask_size_;
  AlignedBuffer<uint8_t> feature_masks_;  // of the current batch, by query
  NodeId next_id_ = kRootNode + 1;
  std::vector<GrowerNode> nodes_;
  std::set<Candidate> frontier_;  // best first; at most remaining_split_count() entries
  std::deque<NodeId> queue_;      // the leaves that depth-wise growth will split, in order
  std::vector<ExpandEntry> batch_;
};

}  // namespace

void grow_tree(GrowerBackend& backend, const TreeLimits& limits, const TreeConstraints& constraints,
               uint64_t seed, BinnedTree& tree) {
  const std::optional<TreeColumnSample> sample = constraints.sample_tree_columns(seed);
  if (sample && !sample->feature_mask.empty()) backend.select_tree_features(sample->feature_mask);
  Grower(backend, limits, constraints, tree)
      .grow({.seed = seed,
             .bounds = limits.value_bounds,
             .tree_sample = sample ? &*sample : nullptr});
}

}  // namespace gbdt
