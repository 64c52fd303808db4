// Caches the histograms of splittable leaves within a memory budget. Eviction costs only time: the
// histograms of both children are then built from their rows, without subtraction.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "backend/cpu/feature_group.hpp"
#include "tree/grower_backend.hpp"

namespace gbdt {

// The memory for one node's histograms of all feature groups.
struct NodeHistograms {
  AlignedBuffer<std::byte> memory;
  bool is_wide = false;

  bool is_allocated() const { return !memory.empty(); }
};

class HistogramCache {
 public:
  HistogramCache(std::span<const FeatureGroup> groups, size_t channel_count, size_t budget_bytes);

  // Changes the layout while no histogram is in use. `groups` must not be more, or have more bins,
  // than those passed to the constructor, so that the allocated memory remains valid.
  void set_layout(std::span<const FeatureGroup> groups);

  // The number of wide nodes that fit in the budget.
  size_t capacity() const { return budget_bytes_ / get_node_bytes(true); }
  size_t get_node_bytes(bool is_wide) const {
    return max_bin_count_ * channel_count_ * (is_wide ? 8 : 4);
  }
  // The prefix of a node's memory that the current layout occupies.
  size_t get_used_bytes(bool is_wide) const {
    return bin_offsets_.back() * channel_count_ * (is_wide ? 8 : 4);
  }
  Histogram get_view(NodeHistograms& histograms, size_t group_index) const;

  // Returns uninitialized memory. May evict cached histograms to stay within the budget.
  NodeHistograms allocate(bool is_wide);
  void recycle(NodeHistograms histograms);

  // Nodes with the lowest `gain` are evicted first, because they are the least likely to be split.
  void insert(NodeId node, double gain, NodeHistograms histograms);
  // Removes and returns the node's histograms. The result is unallocated if they are not cached.
  NodeHistograms extract(NodeId node);

 private:
  std::vector<size_t> bin_offsets_;  // by feature group, plus the end
  size_t max_bin_count_ = 0;         // of a node in any layout, including the padding
  size_t channel_count_;
  size_t budget_bytes_;
  size_t allocated_bytes_ = 0;
  std::array<std::vector<AlignedBuffer<std::byte>>, 2> free_lists_;  // narrow and wide
  std::map<std::pair<double, NodeId>, NodeHistograms> entries_;
  std::vector<double> gains_;  // by node: the gain in its key in `entries_`
};

}  // namespace gbdt
