#include "tree/split_conversion.hpp"

#include "runtime/assert.hpp"

namespace gbdt {

std::vector<BinnedSplit> convert_splits(const BinnedTree& binned_tree,
                                        std::span<const Feature> features, Tree& tree) {
  GBDT_ASSERT(tree.splits.empty() && tree.covers.size() == binned_tree.internal_nodes.size() + 1);
  tree.splits.reserve(binned_tree.internal_nodes.size());
  for (const BinnedTree::InternalNode& node : binned_tree.internal_nodes) {
    tree.splits.push_back({.left = node.children[0], .right = node.children[1]});
  }
  const std::vector<double> covers = tree.compute_split_covers();
  std::vector<BinnedSplit> binned_splits;
  binned_splits.reserve(tree.splits.size());
  for (size_t split_index = 0; split_index < tree.splits.size(); ++split_index) {
    const SplitInfo& info = binned_tree.internal_nodes[split_index].split;
    const Feature& feature = features[info.feature];
    const size_t missing_bin = feature.missing_bin();
    Tree::Split& split = tree.splits[split_index];
    const bool is_default_left =
        tree.get_cover(split.left, covers) >= tree.get_cover(split.right, covers);
    split.slot = feature.slot;
    split.gain = info.gain;
    if (!feature.is_categorical) {
      split.threshold = info.last_left_bin < feature.thresholds.size()
                            ? feature.thresholds[info.last_left_bin]
                            : std::numeric_limits<double>::infinity();
      split.missing_left =
          info.observed_bins.contains(missing_bin) ? info.missing_left : is_default_left;
      binned_splits.push_back(
          {info.feature,
           BinCondition::from_threshold(info.last_left_bin, missing_bin, split.missing_left)});
      continue;
    }
    const auto goes_left = [&](size_t bin) {
      return info.observed_bins.contains(bin) ? info.condition.left_bins.contains(bin)
                                              : is_default_left;
    };
    BinBitset left_bins;
    for (size_t bin = 0; bin < missing_bin; ++bin) {
      if (goes_left(bin)) left_bins.insert(bin);
    }
    split.category_set_index = static_cast<int32_t>(tree.category_sets.size());
    tree.category_sets.emplace_back(left_bins.bits.begin(),
                                    left_bins.bits.begin() + ceil_div(missing_bin, 8));
    split.missing_left = goes_left(missing_bin);
    if (split.missing_left) left_bins.insert(missing_bin);
    binned_splits.push_back({info.feature, BinCondition::from_bitset(left_bins)});
  }
  return binned_splits;
}

}  // namespace gbdt
