// The interface between the grower and the storage of the rows.
//
// The grower decides which leaves to split, and sees only gains and row counts. A back end stores
// each node's rows, builds their histograms and evaluates the splits. CPUs, clusters and
// accelerators differ only behind this interface. Each call covers a batch of leaves, which
// amortizes its fixed cost (a barrier, a network round trip or a kernel launch).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "binning/bin_condition.hpp"
#include "runtime/types.hpp"

namespace gbdt {

using NodeId = uint32_t;  // assigned in creation order
inline constexpr NodeId kRootNode = 0;

// The interval to which monotone constraints and `max_delta_step` restrict a node's value.
struct ValueBounds {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  double clip(double value) const { return std::clamp(value, lower, upper); }
  constexpr bool operator==(const ValueBounds&) const = default;
};

// Orders the splits of one node. Ties prefer the lower feature, and then missing values on the
// right, so the best split is independent of how the features are divided into tasks.
struct SplitRank {
  float proxy_gain;
  FeatureIndex feature;
  bool missing_left;

  bool is_better_than(const SplitRank& other) const {
    if (proxy_gain != other.proxy_gain) return proxy_gain > other.proxy_gain;
    if (feature != other.feature) return feature < other.feature;
    return !missing_left && other.missing_left;
  }
};

struct SplitInfo {
  double gain = 0;  // 0 if the node has no valid split
  // Ranks the splits of one node. It is not comparable between nodes.
  float proxy_gain = -std::numeric_limits<float>::infinity();
  FeatureIndex feature = 0;
  BinCondition condition;
  // The category bins and the missing bin, where the node has rows in them. convert_splits()
  // chooses the side of the others.
  BinBitset observed_bins;
  uint32_t last_left_bin = 0;  // for a numeric feature, the highest non-missing bin that goes left
  bool missing_left = false;
  int8_t monotone_direction = 0;  // if nonzero, the sign of the right value minus the left value
  double mid_value = 0;           // the bound between the children of a monotone split
  std::array<int64_t, 2> child_row_counts{};  // left and right

  bool is_valid() const { return gain > 0; }

  SplitRank get_rank() const { return {proxy_gain, feature, missing_left}; }
};

// The constraints on one node's split.
struct NodeConstraints {
  std::span<const uint8_t> feature_mask;        // by feature; empty if all features are allowed
  std::span<const int8_t> monotone_directions;  // by feature; empty if no feature is monotone
  ValueBounds bounds;
  uint64_t seed = 0;  // for sampling within the node
};

// A request for one node's best split.
struct SplitQuery {
  NodeId node = kRootNode;
  bool should_evaluate = false;  // if false, the node remains a leaf
  NodeConstraints constraints;
  SplitInfo best_split;  // written by the back end
};

// A request to apply `split` to `parent` and to evaluate both children.
struct ExpandEntry {
  NodeId parent = kRootNode;
  SplitInfo split;
  std::array<SplitQuery, 2> children;
};
// A batch can be copied to a device.
static_assert(std::is_trivially_copyable_v<ExpandEntry>);

class GrowerBackend {
 public:
  virtual ~GrowerBackend() = default;

  // The number of rows in the next tree.
  virtual int64_t root_row_count() const = 0;
  // The maximum number of entries to pass to expand_nodes().
  virtual size_t get_max_batch_size() const = 0;

  // Signals that the next tree's queries allow only the features in `feature_mask`, so the others
  // need no histograms. Called before every tree, or never.
  virtual void select_tree_features(std::span<const uint8_t> /*feature_mask*/) {}
  // Starts a tree, and sets `root.best_split`.
  virtual void evaluate_root(SplitQuery& root) = 0;
  // Partitions each parent's rows between its children, and sets each child's `best_split`.
  // `batch` is not empty, and its children have consecutive new IDs. The grower may later keep an
  // expanded parent as a leaf, so a parent's rows must remain available.
  virtual void expand_nodes(std::span<ExpandEntry> batch) = 0;
  // Signals that `node` will not be split. Its rows remain available until the next tree starts.
  virtual void release_node(NodeId node) = 0;
};

}  // namespace gbdt
