#include "backend/cuda/cuda_tree_backend.hpp"

#include <numeric>

namespace gbdt::cuda {

CudaTreeBackend::CudaTreeBackend(const Inputs& inputs, const SplitEvaluator& split_evaluator,
                                 ThreadPool& pool)
    : datasets_(inputs.datasets),
      pool_(pool),
      stream_(inputs.device),
      gradients_(inputs.gradient_inputs, inputs.config, stream_),
      partitioner_(datasets_.front().bin_columns(), inputs.features.row_count, stream_),
      split_finder_(inputs.features, split_evaluator, stream_, pool),
      grower_backend_({.features = inputs.features,
                       .gradients = gradients_,
                       .partitioner = partitioner_,
                       .split_finder = split_finder_,
                       .stream = stream_,
                       .budget = inputs.budget,
                       .timer = inputs.timer}) {}

void CudaTreeBackend::gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                                       GradientBlock& out) {
  gradients_.gather_gradients(first_output, ranges, out);
}

std::vector<QuantizationScale> CudaTreeBackend::quantize_gradients(const GradientPlan& plan) {
  pool_.throw_if_cancelled();
  partitioner_.start_tree(gradients_.sample_rows(plan, partitioner_.root_rows()));
  return gradients_.quantize_gradients(plan);
}

LeafSums CudaTreeBackend::sum_leaves(std::span<const NodeId> leaves) {
  constexpr size_t kRowsPerTask = size_t{2} * kTileRows;
  const size_t output_count = gradients_.outputs().size();
  const size_t sum_count = leaves.size() * count_leaf_sums(output_count);
  const std::vector<LeafTask> tasks = partitioner_.make_leaf_tasks(leaves, kRowsPerTask);
  stream_.fill_zero(leaf_sums_.reserve(stream_.device(), sum_count), sum_count);
  stream_.launch(SumLeavesArguments{.tasks = stream_.stage(tasks),
                                    .outputs = stream_.stage(gradients_.outputs()),
                                    .output_count = output_count,
                                    .covers = gradients_.covers().data(),
                                    .cover_units = LeafSums::kCoverUnits,
                                    .sums = leaf_sums_.data()},
                 tasks.size());
  const int64_t* next = stream_.read(leaf_sums_.data(), sum_count).data();
  LeafSums sums;
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    sums.covers.push_back(*next++);
    for (size_t k = 0; k < output_count; ++k, next += kSumsPerOutput)
      sums.gradients.push_back({.quantized = {next[0], next[1]}, .remainder = {next[2], next[3]}});
  }
  return sums;
}

// Sorts each shard's rows by leaf with a counting sort, which keeps them ascending.
LeafRows CudaTreeBackend::get_leaf_rows(const BinnedTree& binned_tree) {
  constexpr size_t kShardRows = size_t{1} << 16;
  const std::vector<uint32_t> row_leaves =
      partitioner_.download_row_leaves(binned_tree.leaves, pool_);
  host_covers_.resize(gradients_.covers().size());
  stream_.download(gradients_.covers().data(), std::span(host_covers_), pool_);
  LeafRows rows{.leaf_count = binned_tree.leaves.size(),
                .shard_count = ceil_div(row_leaves.size(), kShardRows),
                .segments = {},
                .weights = host_covers_};
  rows.segments.resize(rows.leaf_count * rows.shard_count);
  row_offsets_.resize(row_leaves.size());
  pool_.parallel_for(rows.shard_count, [&](size_t shard, size_t) {
    const auto [begin, end] = IndexRange{0, row_leaves.size()}.get_chunk(shard, kShardRows);
    std::vector<size_t> counts(rows.leaf_count + 1);  // the last is for the unsampled rows
    for (size_t row = begin; row < end; ++row) ++counts[row_leaves[row]];
    std::vector<size_t> positions(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), positions.begin(), begin);
    for (size_t leaf = 0; leaf < rows.leaf_count; ++leaf) {
      rows.segments[leaf * rows.shard_count + shard] = {
          .first_row = begin,
          .offsets = std::span(row_offsets_).subspan(positions[leaf], counts[leaf])};
    }
    for (size_t row = begin; row < end; ++row)
      row_offsets_[positions[row_leaves[row]]++] = static_cast<uint16_t>(row - begin);
  });
  return rows;
}

// Traversing the tree reads consecutive rows, so it is used for the partitioned rows too.
void CudaTreeBackend::add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                                         std::span<const NodeId> /*leaves*/) {
  for (DeviceDataset& dataset : datasets_) dataset.enqueue_tree(tree, splits, stream_);
  stream_.synchronize();
  for (DeviceDataset& dataset : datasets_) dataset.invalidate_host_scores(tree);
}

}  // namespace gbdt::cuda
