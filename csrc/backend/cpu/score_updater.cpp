#include "backend/cpu/score_updater.hpp"

#include <algorithm>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxMaskLeafCount = 2048;
// The masks of the conditions follow one of all rows and one of no rows.
constexpr uint32_t kFirstConditionMask = 2;
// A sparse feature is expanded for all rows of a task, which must stay in cache.
constexpr size_t kMinScoredRowsPerTask = 8 * kBlockRows;
constexpr size_t kMaxScoredRowsPerTask = 64 * kBlockRows;

std::vector<FeatureIndex> list_split_features(std::span<const BinnedSplit> splits) {
  std::vector<FeatureIndex> features(splits.size());
  std::ranges::transform(splits, features.begin(), &BinnedSplit::feature);
  std::ranges::sort(features);
  features.erase(std::unique(features.begin(), features.end()), features.end());
  return features;
}

// Replaces each split's feature with its index in `features`.
std::vector<BinnedSplit> renumber_split_features(std::span<const BinnedSplit> splits,
                                                 std::span<const FeatureIndex> features) {
  std::vector<BinnedSplit> renumbered(splits.begin(), splits.end());
  for (BinnedSplit& split : renumbered) {
    split.feature = std::ranges::lower_bound(features, split.feature) - features.begin();
  }
  return renumbered;
}

}  // namespace

void add_tree_by_partition(const Tree& tree, std::span<const NodeId> leaves,
                           const RowPartitioner& partitioner, ScoreMatrix& scores,
                           ThreadPool& pool) {
  GBDT_ASSERT(leaves.size() == tree.leaf_count() && !tree.has_sparse_leaves());
  pool.parallel_for(partitioner.shard_count(), [&](size_t shard, size_t) {
    const IndexRange range = partitioner.get_shard_range(shard);
    for (size_t k = 0; k < tree.output_count; ++k) {
      double* shard_scores = scores.data_at(tree.first_output + k, range.begin);
      preload_cache(shard_scores, range.size() * sizeof(double));
      for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
        const double value = tree.values[leaf * tree.output_count + k];
#pragma GCC unroll 4
        for (const uint16_t offset : partitioner.get_node_rows(leaves[leaf], shard)) {
          shard_scores[offset] += value;
        }
      }
    }
  });
}

TreeScorer::TreeScorer(const Tree& tree, std::span<const BinnedSplit> splits)
    : tree_(tree),
      features_(list_split_features(splits)),
      splits_(renumber_split_features(splits, features_)) {
  if (tree.leaf_count() > kMaxMaskLeafCount) {
    sequence_.emplace(tree, splits_);
  } else {
    compile_masks();
  }
}

void TreeScorer::compile_masks() {
  // From the high bits down: the feature, the shift, the threshold and the split's index.
  std::vector<uint64_t> keys(splits_.size());
  for (size_t i = 0; i < splits_.size(); ++i) {
    const auto& [feature, condition] = splits_[i];
    keys[i] = uint64_t{feature} << 32 | uint64_t{condition.shift} << 24 |
              uint64_t{condition.max_left_bin} << 16 | i;
  }
  std::ranges::sort(keys);
  std::vector<MaskCondition> mask_conditions(splits_.size());
  for (const uint64_t key : keys) {
    const size_t split_index = key & 0xFFFF;
    const auto& [feature, condition] = splits_[split_index];
    const bool extends_run = !condition.uses_bitset && !runs_.empty() &&
                             runs_.back().left_bins == nullptr && runs_.back().column == feature &&
                             runs_.back().shift == condition.shift;
    if (!extends_run) runs_.push_back({.column = feature, .shift = condition.shift});
    if (condition.uses_bitset) {
      runs_.back().left_bins = &condition.left_bins;
      ++condition_count_;
    } else if (!extends_run || max_left_bins_.back() != condition.max_left_bin) {
      max_left_bins_.push_back(condition.max_left_bin);
      ++runs_.back().threshold_count;
      ++condition_count_;
    }
    mask_conditions[split_index] = {.high = 0, .low = kFirstConditionMask + condition_count_ - 1};
  }
  mask_tree_ = MaskTree(tree_, mask_conditions);
}

void TreeScorer::add_to_scores(const BinnedMatrix& matrix, ScoreMatrix& scores,
                               ThreadPool& pool) const {
  const size_t sparse_count = std::ranges::count_if(
      features_, [&](FeatureIndex feature) { return matrix.get_bin_column(feature).is_sparse; });
  const IndexRange all_rows{0, matrix.row_count()};
  const size_t rows_per_task =
      std::clamp(round_up(all_rows.size() / (8 * pool.size()), kBlockRows), kMinScoredRowsPerTask,
                 sparse_count > 0 || sequence_ ? kMinScoredRowsPerTask : kMaxScoredRowsPerTask);
  pool.parallel_for(ceil_div(all_rows.size(), rows_per_task), [&](size_t task_index, size_t) {
    const IndexRange rows = all_rows.get_chunk(task_index, rows_per_task);
    AlignedBuffer<BinIndex> expanded_bins(sparse_count * rows_per_task);
    BinIndex* scratch = expanded_bins.data();
    std::vector<const BinIndex*> columns(features_.size());
    for (size_t i = 0; i < features_.size(); ++i) {
      columns[i] = matrix.read_bins(features_[i], rows, scratch);
      if (columns[i] == scratch) scratch += rows_per_task;
    }
    if (sequence_) {
      add_by_traversal(columns, rows, scores);
    } else {
      add_by_masks(columns, rows, scores);
    }
  });
}

void TreeScorer::add_by_masks(std::span<const BinIndex* const> columns, IndexRange rows,
                              ScoreMatrix& scores) const {
  AlignedBuffer<RowMask> masks(kFirstConditionMask + condition_count_);
  masks[0].words.fill(~uint64_t{0});
  masks[1].words.fill(0);
  AlignedBuffer<RowMask> boundaries(tree_.leaf_count() + 1);
  LeafNumberBytes leaf_numbers{};
  for_each_block(rows, [&](IndexRange block) {
    get_kernels<SplitMaskKernels>().compute_split_masks(runs_, max_left_bins_.data(),
                                                        columns.data(), block.begin - rows.begin,
                                                        &masks[kFirstConditionMask]);
    get_kernels<BitmaskKernels>().find_leaf_numbers(mask_tree_.instructions, masks.data(),
                                                    block.size(), boundaries.data(), leaf_numbers);
    double* block_scores = scores.data_at(0, block.begin);
    if (mask_tree_.leaf_values.empty()) {
      Block<ChildIndex> leaves;
      mask_tree_.decode_leaves(leaf_numbers, block.size(), leaves.data());
      tree_.add_leaf_values({leaves.data(), block.size()}, block_scores, scores.stride());
    } else {
      mask_tree_.leaf_values.add_to_scores(leaf_numbers[0].data(), block.size(), block_scores,
                                           scores.stride());
    }
  });
}

void TreeScorer::add_by_traversal(std::span<const BinIndex*> columns, IndexRange rows,
                                  ScoreMatrix& scores) const {
  for (const BinIndex* column : columns) preload_cache(column, rows.size());
  for_each_block(rows, [&](IndexRange block) {
    sequence_->add_leaf_values({columns}, block.size(), scores.data_at(0, block.begin),
                               scores.stride());
    for (const BinIndex*& column : columns) column += block.size();
  });
}

}  // namespace gbdt
