#include "backend/cpu/leaf_accumulator.hpp"

namespace gbdt {

LeafSums LeafAccumulator::sum_leaves(std::span<const NodeId> leaves,
                                     std::span<const float> covers) {
  constexpr size_t kMinSumsPerTask = 1024;
  const size_t output_count = gradients_.output_count();
  LeafSums total{.gradients = std::vector<FixedPointSum>(leaves.size() * output_count),
                 .covers = std::vector<int64_t>(leaves.size())};
  // Empty `covers` mark a thread that has not processed a shard.
  for (LeafSums& partial : partial_sums_) partial.covers.clear();
  pool_.parallel_for(partitioner_.shard_count(), [&](size_t shard, size_t thread_index) {
    LeafSums& partial = partial_sums_[thread_index];
    if (partial.covers.empty()) partial = total;
    add_shard_gradients(leaves, shard, partial);
    add_shard_covers(leaves, covers, shard, partial);
  });
  const size_t leaves_per_task = ceil_div(kMinSumsPerTask, partial_sums_.size());
  pool_.parallel_for(ceil_div(leaves.size(), leaves_per_task), [&](size_t task_index, size_t) {
    const auto [begin, end] = IndexRange{0, leaves.size()}.get_chunk(task_index, leaves_per_task);
    for (const LeafSums& partial : partial_sums_) {
      if (partial.covers.empty()) continue;
      for (size_t leaf = begin; leaf < end; ++leaf) total.covers[leaf] += partial.covers[leaf];
      for (size_t i = begin * output_count; i < end * output_count; ++i) {
        total.gradients[i] += partial.gradients[i];
      }
    }
  });
  return total;
}

void LeafAccumulator::add_shard_gradients(std::span<const NodeId> leaves, size_t shard,
                                          LeafSums& sums) const {
  const size_t output_count = gradients_.output_count();
  for (size_t k = 0; k < output_count; ++k) {
    gradients_.preload_shard(k, shard);
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      sums.gradients[leaf * output_count + k] +=
          gradients_.sum_rows(k, shard, partitioner_.get_node_rows(leaves[leaf], shard));
    }
  }
}

void LeafAccumulator::add_shard_covers(std::span<const NodeId> leaves,
                                       std::span<const float> all_covers, size_t shard,
                                       LeafSums& sums) const {
  const IndexRange range = partitioner_.get_storage_range(shard);
  const float* covers = all_covers.empty() ? nullptr : all_covers.data() + range.begin;
  if (covers != nullptr) preload_cache(covers, range.size() * sizeof(float));
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    const std::span<const uint16_t> row_offsets = partitioner_.get_node_rows(leaves[leaf], shard);
    int64_t cover = 0;
    if (covers == nullptr) {
      cover = std::ssize(row_offsets) * LeafSums::kCoverUnits;
    } else {
      for (const uint16_t offset : row_offsets) {
        cover += static_cast<int64_t>(covers[offset] * LeafSums::kCoverUnits);
      }
    }
    sums.covers[leaf] += cover;
  }
}

}  // namespace gbdt
