#include "tree/constraints.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// These values seed random streams. Streams 0 and 1 of a node seed its children.
enum NodeStream : uint8_t { kNodeSampleStream = 2, kTreeSampleStream, kLevelSampleStream };

// Keeps `fraction` of the columns in `column_mask`, rounded up. Selection sampling: each column is
// kept with probability needed_count / remaining_count.
void sample_columns(std::span<uint8_t> column_mask, double fraction, uint64_t seed) {
  size_t remaining_count = std::ranges::count(column_mask, 1);
  auto needed_count =
      static_cast<size_t>(std::ceil(fraction * static_cast<double>(remaining_count)));
  for (size_t column = 0; needed_count < remaining_count; ++column) {
    if (column_mask[column] == 0) continue;
    column_mask[column] = sample_integer(seed, column, remaining_count) < needed_count ? 1 : 0;
    --remaining_count;
    needed_count -= column_mask[column];
  }
}

}  // namespace

TreeConstraints::TreeConstraints(std::span<const Feature> features,
                                 ColumnConstraints column_constraints)
    : column_constraints_(std::move(column_constraints)) {
  for (const Feature& feature : features) {
    feature_columns_.push_back(feature.column);
    if (!column_constraints_.monotone_directions.empty()) {
      monotone_directions_.push_back(column_constraints_.monotone_directions[feature.column]);
    }
    if (feature.column >= has_feature_.size()) has_feature_.resize(feature.column + 1);
    has_feature_[feature.column] = 1;
  }
  for (std::vector<ColumnIndex>& group : column_constraints_.interaction_groups) {
    std::ranges::sort(group);
  }
}

std::optional<TreeColumnSample> TreeConstraints::sample_tree_columns(uint64_t tree_seed) const {
  const double fraction = column_constraints_.tree_sample_fraction;
  if (fraction == 1 && column_constraints_.level_sample_fraction == 1) return std::nullopt;
  TreeColumnSample sample{
      .column_mask = has_feature_,
      .feature_mask = std::vector<uint8_t>(fraction < 1 ? feature_columns_.size() : 0),
      .level_seed = derive_seed(tree_seed, kLevelSampleStream)};
  sample_columns(sample.column_mask, fraction, derive_seed(tree_seed, kTreeSampleStream));
  fill_feature_mask(sample.column_mask, sample.feature_mask);
  return sample;
}

void TreeConstraints::fill_feature_mask(std::span<const uint8_t> column_mask,
                                        std::span<uint8_t> feature_mask) const {
  for (size_t feature = 0; feature < feature_mask.size(); ++feature) {
    feature_mask[feature] = column_mask[feature_columns_[feature]];
  }
}

NodePath TreeConstraints::make_child_path(const NodePath& parent, const SplitInfo& split,
                                          size_t side) const {
  NodePath path{.seed = derive_seed(parent.seed, side),
                .depth = parent.depth + 1,
                .bounds = parent.bounds,
                .interaction_groups = parent.interaction_groups,
                .tree_sample = parent.tree_sample};
  if (split.monotone_direction != 0) {
    const bool is_lower_child = (split.monotone_direction > 0) == (side == 0);
    if (is_lower_child) {
      path.bounds.upper = split.mid_value;
    } else {
      path.bounds.lower = split.mid_value;
    }
  }
  if (parent.depth == 0) {
    path.interaction_groups.resize(column_constraints_.interaction_groups.size());
    std::iota(path.interaction_groups.begin(), path.interaction_groups.end(), 0);
  }
  std::erase_if(path.interaction_groups, [&](uint32_t group) {
    return !std::ranges::binary_search(column_constraints_.interaction_groups[group],
                                       feature_columns_[split.feature]);
  });
  return path;
}

std::vector<uint8_t> TreeConstraints::get_allowed_columns(const NodePath& path) const {
  std::vector<uint8_t> level_mask =
      path.tree_sample != nullptr ? path.tree_sample->column_mask : has_feature_;
  if (path.tree_sample != nullptr) {
    sample_columns(level_mask, column_constraints_.level_sample_fraction,
                   derive_seed(path.tree_sample->level_seed, path.depth));
  }
  if (column_constraints_.interaction_groups.empty() || path.depth == 0) return level_mask;
  std::vector<uint8_t> column_mask(has_feature_.size());
  for (const uint32_t group : path.interaction_groups) {
    for (const ColumnIndex column : column_constraints_.interaction_groups[group]) {
      if (column < column_mask.size()) column_mask[column] = level_mask[column];
    }
  }
  return column_mask;
}

size_t TreeConstraints::get_mask_size() const {
  const bool is_same_for_all_nodes = column_constraints_.sample_fraction == 1 &&
                                     column_constraints_.level_sample_fraction == 1 &&
                                     column_constraints_.interaction_groups.empty();
  return is_same_for_all_nodes ? 0 : feature_columns_.size();
}

NodeConstraints TreeConstraints::get_node_constraints(const NodePath& path,
                                                      std::span<uint8_t> feature_mask) const {
  GBDT_ASSERT(feature_mask.size() == get_mask_size());
  NodeConstraints constraints{.feature_mask = feature_mask,
                              .monotone_directions = monotone_directions_,
                              .bounds = path.bounds,
                              .seed = derive_seed(path.seed, kNodeSampleStream)};
  if (!feature_mask.empty()) {
    std::vector<uint8_t> column_mask = get_allowed_columns(path);
    sample_columns(column_mask, column_constraints_.sample_fraction, constraints.seed);
    fill_feature_mask(column_mask, feature_mask);
  } else if (path.tree_sample != nullptr) {
    constraints.feature_mask = path.tree_sample->feature_mask;
  }
  return constraints;
}

}  // namespace gbdt
