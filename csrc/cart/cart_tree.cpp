#include "cart/cart_tree.hpp"

#include <algorithm>

#include "runtime/random.hpp"
#include "tree/monotone.hpp"
#include "tree/split_conversion.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxDenseLeafClassCount = 2;

double sum_row_weights(std::span<const SampledRow> rows) {
  double weight_sum = 0;
  for (const SampledRow& row : rows) weight_sum += row.weight;
  return weight_sum;
}

}  // namespace

CartTreeBuilder::CartTreeBuilder(const ForestDataset& dataset, const CartTreeConfig& config,
                                 ThreadPool& pool)
    : dataset_(dataset),
      config_(config),
      constraints_(dataset.binned_matrix().features(),
                   {.sample_fraction = 1,
                    .monotone_directions = config.monotone_directions,
                    .interaction_groups = {}}),
      sample_(dataset),
      backend_(dataset, sample_, config.split_config, pool),
      class_weights_(dataset.output_count()) {}

Tree CartTreeBuilder::build_tree(std::span<const float> weights, uint64_t seed) {
  sample_.reset(weights, derive_seed(seed, 0));
  grow_tree(backend_, config_.limits, constraints_, derive_seed(seed, 1), binned_tree_);
  const size_t leaf_count = binned_tree_.leaves.size();
  Tree tree;
  tree.output_count = dataset_.output_count();
  if (dataset_.has_class_labels() && tree.output_count > kMaxDenseLeafClassCount)
    tree.value_starts = {0};
  tree.covers.reserve(leaf_count);
  tree.values.reserve(tree.has_sparse_leaves() ? leaf_count : leaf_count * tree.output_count);
  for (size_t leaf = 0; leaf < leaf_count; ++leaf) {
    const std::span<const SampledRow> rows = get_leaf_rows(leaf);
    tree.covers.push_back(sum_row_weights(rows));
    if (dataset_.has_class_labels()) {
      add_classification_leaf(rows, tree);
    } else {
      add_regression_leaf(rows, tree);
    }
  }
  if (!config_.monotone_directions.empty()) apply_monotone_constraints(tree);
  binned_splits_ = convert_splits(binned_tree_, dataset_.binned_matrix().features(), tree);
  return tree;
}

// `rows` may not be sorted by class: evaluating a node partitions it, even if it stays a leaf.
void CartTreeBuilder::add_classification_leaf(std::span<const SampledRow> rows, Tree& tree) {
  leaf_classes_.clear();
  for (const SampledRow& row : rows) {
    const auto label = static_cast<uint32_t>(row.label);
    if (class_weights_[label] == 0) leaf_classes_.push_back(label);
    class_weights_[label] += row.weight;
  }
  std::ranges::sort(leaf_classes_);
  const size_t value_offset = tree.values.size();
  if (!tree.has_sparse_leaves()) tree.values.resize(value_offset + tree.output_count);
  const uint32_t majority_class =
      std::ranges::max(leaf_classes_, {}, [&](uint32_t label) { return class_weights_[label]; });
  for (const uint32_t label : leaf_classes_) {
    const double weight = std::exchange(class_weights_[label], 0);
    if (config_.uses_hard_voting && label != majority_class) continue;
    const double value = config_.uses_hard_voting ? 1 : weight / tree.covers.back();
    if (tree.has_sparse_leaves()) {
      tree.value_outputs.push_back(label);
      tree.values.push_back(value);
    } else {
      tree.values[value_offset + label] = value;
    }
  }
  if (tree.has_sparse_leaves()) tree.value_starts.push_back(tree.values.size());
}

// Averages the deviations from the first row's label, so that a pure leaf's value is exact.
void CartTreeBuilder::add_regression_leaf(std::span<const SampledRow> rows, Tree& tree) const {
  for (size_t k = 0; k < tree.output_count; ++k) {
    const auto get_label = [&](const SampledRow& row) {
      return k == 0 ? row.label : dataset_.get_row_labels(row.row_index)[k];
    };
    double deviation_sum = 0;
    for (const SampledRow& row : rows.subspan(1))
      deviation_sum += row.weight * (get_label(row) - get_label(rows[0]));
    tree.values.push_back(get_label(rows[0]) + deviation_sum / tree.covers.back());
  }
}

// Constrains the last output: the only regression target, or the second of two classes.
void CartTreeBuilder::apply_monotone_constraints(Tree& tree) const {
  Tree scalar_tree{.splits = {}, .category_sets = {}, .covers = tree.covers, .values = {}};
  for (size_t leaf = 0; leaf < tree.covers.size(); ++leaf)
    scalar_tree.values.push_back(tree.values[(leaf + 1) * tree.output_count - 1]);
  enforce_monotone_constraints(binned_tree_, scalar_tree);
  for (size_t leaf = 0; leaf < tree.covers.size(); ++leaf) {
    const double value =
        config_.uses_hard_voting ? scalar_tree.values[leaf] > 0.5 : scalar_tree.values[leaf];
    tree.values[leaf * tree.output_count] = 1 - value;  // overwritten if there is one output
    tree.values[(leaf + 1) * tree.output_count - 1] = value;
  }
}

}  // namespace gbdt
