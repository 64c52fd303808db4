// The row indices of each node of the current tree, in device memory.
//
// There are two arrays of row indices. The children of a node divide its range in the other array,
// so a node's rows are intact only until its grandchildren are created. They are then found through
// its unexpanded descendants.
#pragma once

#include "backend/cuda/stream.hpp"
#include "backend/cuda/tree_arguments.hpp"

namespace gbdt::cuda {

class DevicePartitioner {
 public:
  // `bin_columns` has a device pointer for each feature.
  DevicePartitioner(std::span<const BinIndex* const> bin_columns, size_t row_count, Stream& stream);

  // The caller writes the root's rows here, and then calls start_tree().
  RowIndex* root_rows() const { return row_indices_.data(); }
  void start_tree(size_t root_row_count);

  // Enqueues the partitioning of each entry's parent.
  void partition_nodes(std::span<const ExpandEntry> batch);

  // `node` must not be expanded.
  RowSpan get_rows(NodeId node) const;
  // Returns disjoint spans of at most `max_span_rows` that cover the rows of `leaves`.
  std::vector<LeafTask> make_leaf_tasks(std::span<const NodeId> leaves, size_t max_span_rows) const;
  // Returns each row's index in `leaves`, or leaves.size() if the row is not sampled.
  std::vector<uint32_t> download_row_leaves(std::span<const NodeId> leaves, ThreadPool& pool);

 private:
  struct NodeRows {
    size_t begin = 0;  // in `row_indices_`
    uint32_t count = 0;
    NodeId left_child = kRootNode;  // kRootNode if the node is not expanded
  };

  std::span<const BinIndex* const> bin_columns_;
  size_t row_count_;
  Stream& stream_;
  DeviceBuffer<RowIndex> row_indices_;  // both arrays
  DeviceBuffer<uint32_t> child_row_counts_;
  std::vector<NodeRows> nodes_;
};

// Calls visit(part) for consecutive parts of `span` with at most `max_rows` rows.
template <class Visit>
void for_each_part(RowSpan span, size_t max_rows, const Visit& visit) {
  for (size_t offset = 0; offset < span.count; offset += max_rows)
    visit(RowSpan{span.rows + offset,
                  static_cast<uint32_t>(std::min(max_rows, span.count - offset))});
}

}  // namespace gbdt::cuda
