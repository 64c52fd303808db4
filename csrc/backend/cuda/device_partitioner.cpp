#include "backend/cuda/device_partitioner.hpp"

namespace gbdt::cuda {

DevicePartitioner::DevicePartitioner(std::span<const BinIndex* const> bin_columns, size_t row_count,
                                     Stream& stream)
    : bin_columns_(bin_columns),
      row_count_(row_count),
      stream_(stream),
      row_indices_(stream.device(), 2 * row_count) {}

void DevicePartitioner::start_tree(size_t root_row_count) {
  nodes_.assign(1, {.count = static_cast<uint32_t>(root_row_count)});
}

RowSpan DevicePartitioner::get_rows(NodeId node) const {
  GBDT_ASSERT(nodes_[node].left_child == kRootNode);
  return {row_indices_.data() + nodes_[node].begin, nodes_[node].count};
}

void DevicePartitioner::partition_nodes(std::span<const ExpandEntry> batch) {
  std::vector<NodePartition> partitions;
  partitions.reserve(batch.size());
  size_t block_count = 0;
  for (const ExpandEntry& entry : batch) {
    const RowSpan parent = get_rows(entry.parent);
    const auto left_count = static_cast<uint32_t>(entry.split.child_row_counts[0]);
    const size_t left_begin = (nodes_[entry.parent].begin + row_count_) % (2 * row_count_);
    GBDT_ASSERT(entry.children[0].node == nodes_.size());
    nodes_[entry.parent].left_child = entry.children[0].node;
    nodes_.push_back({.begin = left_begin, .count = left_count});
    nodes_.push_back({.begin = left_begin + left_count, .count = parent.count - left_count});
    RowIndex* left_rows = row_indices_.data() + left_begin;
    partitions.push_back({.parent = parent,
                          .children = {left_rows, left_rows + left_count},
                          .bins = bin_columns_[entry.split.feature],
                          .condition = entry.split.condition,
                          .first_block = static_cast<uint32_t>(block_count)});
    block_count += ceil_div(parent.count, kTileRows);
  }
  const size_t child_count = 2 * batch.size();
  stream_.fill_zero(child_row_counts_.reserve(stream_.device(), child_count), child_count);
  stream_.launch(PartitionRowsArguments{.nodes = stream_.stage(partitions),
                                        .node_count = static_cast<uint32_t>(partitions.size()),
                                        .child_row_counts = child_row_counts_.data()},
                 block_count);
}

std::vector<LeafTask> DevicePartitioner::make_leaf_tasks(std::span<const NodeId> leaves,
                                                         size_t max_span_rows) const {
  std::vector<LeafTask> tasks;
  std::vector<NodeId> stack;
  for (uint32_t leaf = 0; leaf < leaves.size(); ++leaf) {
    stack.push_back(leaves[leaf]);
    while (!stack.empty()) {
      const NodeId node = stack.back();
      stack.pop_back();
      if (const NodeId left_child = nodes_[node].left_child; left_child != kRootNode) {
        stack.insert(stack.end(), {left_child, left_child + 1});
      } else {
        for_each_part(get_rows(node), max_span_rows,
                      [&](RowSpan part) { tasks.push_back({part, leaf}); });
      }
    }
  }
  return tasks;
}

std::vector<uint32_t> DevicePartitioner::download_row_leaves(std::span<const NodeId> leaves,
                                                             ThreadPool& pool) {
  constexpr size_t kRowsPerTask = size_t{1} << 16;
  AlignedBuffer<RowIndex> row_indices(row_indices_.size());
  stream_.download(row_indices_.data(), row_indices.span(), pool);
  std::vector<uint32_t> row_leaves(row_count_, leaves.size());
  const std::vector<LeafTask> tasks = make_leaf_tasks(leaves, kRowsPerTask);
  pool.parallel_for(tasks.size(), [&](size_t task_index, size_t) {
    const auto [span, leaf] = tasks[task_index];
    for (const RowIndex row :
         row_indices.span().subspan(span.rows - row_indices_.data(), span.count))
      row_leaves[row] = leaf;
  });
  return row_leaves;
}

}  // namespace gbdt::cuda
