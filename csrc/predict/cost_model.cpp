#include "predict/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "data/table.hpp"
#include "predict/engines/split_sequence.hpp"

namespace gbdt {
namespace {

// Costs are in nanoseconds.
constexpr double kReferenceCostPerDepth = 11;
constexpr double kBitmaskCostPerSplit = 0.01;
constexpr double kTraversalCost = 30;  // of one large tree in BinnedEngine
constexpr double kLeafValueCost = 0.5;
constexpr double kSlotCost = 1.5;
constexpr double kTextScoreCost = 1000;
constexpr double kCompileCostPerSplit = 40;
// The cache miss for one tile of a row of at least kLongRowBytes. It is negligible in shorter rows.
constexpr double kTileFetchCost = 6;
constexpr size_t kLongRowBytes = 1024;

// The mean leaf depth of a large tree, relative to the typical depth, which is 1.5 times that of a
// balanced tree. The result is at least 1.
double compute_depth_ratio(const Tree& tree) {
  if (tree.leaf_count() <= SplitSequence::kMaxLeafCount) return 1;
  const std::vector<double> covers = tree.compute_split_covers();
  const double mean_depth = std::accumulate(covers.begin(), covers.end(), 0.0) / covers[0];
  return std::fmax(mean_depth / (1.5 * static_cast<double>(std::bit_width(tree.leaf_count()))), 1);
}

double count_tested_columns(const EnsembleNode& ensemble, size_t column_count) {
  // The last entry stands for every computed slot.
  std::vector<uint8_t> is_tested(column_count + 1);
  for (const Tree& tree : ensemble.trees) {
    for (const Tree::Split& split : tree.splits)
      is_tested[std::min<size_t>(split.slot, column_count)] = 1;
  }
  return static_cast<double>(std::ranges::count(std::span(is_tested).first(column_count), 1));
}

}  // namespace

InferenceCostModel::InferenceCostModel(const EnsembleNode& ensemble, size_t column_count) {
  if (ensemble.trees.empty()) return;
  const double cost_per_depth =
      kReferenceCostPerDepth * compute_depth_ratio(ensemble.trees.front());
  for (const Tree& tree : ensemble.trees) {
    const auto split_count = static_cast<double>(tree.splits.size());
    compilation_cost_ += kCompileCostPerSplit * split_count;
    compiled_row_cost_ += std::min(kBitmaskCostPerSplit * split_count, kTraversalCost) +
                          kLeafValueCost * (tree.has_sparse_leaves() ? 16 : tree.output_count);
    mean_leaf_count_ += tree.leaf_count();
    reference_row_cost_ +=
        cost_per_depth * static_cast<double>(1 + std::bit_width(tree.splits.size()));
  }
  mean_leaf_count_ /= ensemble.trees.size();
  if (kTileFetchCost * static_cast<double>(column_count) > reference_row_cost_ - compiled_row_cost_)
    tested_column_count_ = count_tested_columns(ensemble, column_count);
}

double InferenceCostModel::get_compiled_row_cost(size_t row_stride_bytes) const {
  if (row_stride_bytes < kLongRowBytes) return compiled_row_cost_;
  const double tile_count = static_cast<double>(row_stride_bytes) / kTileBytes;
  return compiled_row_cost_ + kTileFetchCost * std::min(tested_column_count_, tile_count);
}

double estimate_other_node_cost(const Model& model) {
  auto cost = kSlotCost * static_cast<double>(model.slot_count());
  model.for_each_node<LinearNode>(
      [&](const LinearNode& linear) { cost += 0.03 * static_cast<double>(linear.weights.size()); });
  model.for_each_node<TextScoreNode>([&](const TextScoreNode&) { cost += kTextScoreCost; });
  return cost;
}

}  // namespace gbdt
