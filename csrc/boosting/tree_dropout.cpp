#include "boosting/tree_dropout.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"

namespace gbdt {

TreeDropout::TreeDropout(const BoostingParameters& parameters, size_t trees_per_round,
                         size_t init_round_count)
    : parameters_(parameters),
      trees_per_round_(trees_per_round),
      trees_per_unit_(parameters.dropout_unit == "tree" ? 1 : trees_per_round),
      init_round_count_(init_round_count) {}

// A unit is dropped if its key, a uniform number divided by its relative weight, is below the rate.
// If that count is outside its limits, the units with the lowest keys are dropped.
std::vector<uint32_t> TreeDropout::sample_dropped_units(uint64_t seed) const {
  const size_t unit_count = unit_scales_.size();
  if (unit_count == 0 || sample_uniform(seed, 0) < parameters_.dropout_skip_probability) return {};
  std::vector<double> weights(unit_count, 1);
  if (parameters_.dropout_sampling == "weighted") {
    for (size_t unit = 0; unit < unit_count; ++unit) {
      // The lower bound keeps the key finite if the weight underflows.
      weights[unit] =
          std::max(rounds_[unit / units_per_round()].new_weight * unit_scales_[unit], 0x1p-900);
    }
  }
  const double mean_weight =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(unit_count);
  const size_t max_count = std::min<size_t>(
      unit_count, parameters_.max_dropout_count.value_or(static_cast<int64_t>(unit_count)));
  const double rate = std::min(parameters_.dropout_rate,
                               static_cast<double>(max_count) / static_cast<double>(unit_count));
  std::vector<std::pair<double, uint32_t>> keys(unit_count);
  size_t sampled_count = 0;
  for (uint32_t unit = 0; unit < unit_count; ++unit) {
    keys[unit] = {sample_uniform(seed, unit + 1) * mean_weight / weights[unit], unit};
    sampled_count += keys[unit].first < rate ? 1 : 0;
  }
  std::vector<uint32_t> units(
      std::min(std::max<size_t>(sampled_count, parameters_.min_dropout_count), max_count));
  std::ranges::nth_element(keys, keys.begin() + std::ssize(units));
  for (size_t i = 0; i < units.size(); ++i) units[i] = keys[i].second;
  std::ranges::sort(units);
  return units;
}

double TreeDropout::start_round(uint64_t seed, double learning_rate) {
  RoundRecord round{.dropped_units = sample_dropped_units(seed)};
  if (!round.dropped_units.empty()) {
    const std::string& normalization = parameters_.dropout_normalization;
    // The dropped and the new units share the total weight in the ratio of these two values.
    const double dropped_share =
        normalization == "forest" ? 1 : static_cast<double>(round.dropped_units.size());
    const double new_share =
        normalization == "average" ? 1 : learning_rate / static_cast<double>(units_per_round());
    round.dropped_factor = dropped_share / (dropped_share + new_share);
    round.new_weight = 1 / (dropped_share + new_share);
  }
  return rounds_.emplace_back(std::move(round)).new_weight;
}

void TreeDropout::subtract_dropped_trees(size_t tree_index, const AddTreeToScores& add_tree) const {
  add_dropped_trees(tree_index, -1, add_tree);
}

void TreeDropout::restore_dropped_trees(size_t tree_index, const AddTreeToScores& add_tree) const {
  add_dropped_trees(tree_index, rounds_.back().dropped_factor, add_tree);
}

void TreeDropout::add_dropped_trees(size_t tree_index, double factor,
                                    const AddTreeToScores& add_tree) const {
  Tree scaled_tree;
  for (const uint32_t unit : rounds_.back().dropped_units) {
    if (unit % units_per_round() != tree_index / trees_per_unit_) continue;
    const auto& [tree, splits] = trees_[unit / units_per_round() * trees_per_round_ + tree_index];
    scaled_tree = tree;
    for (double& value : scaled_tree.values) value *= unit_scales_[unit] * factor;
    add_tree(scaled_tree, splits);
  }
}

void TreeDropout::finish_round(std::span<const FittedTree> new_trees) {
  GBDT_ASSERT(new_trees.size() == trees_per_round_);
  trees_.insert(trees_.end(), new_trees.begin(), new_trees.end());
  append_round_scales(rounds_.back(), unit_scales_);
}

void TreeDropout::append_round_scales(const RoundRecord& round,
                                      std::vector<double>& unit_scales) const {
  for (const uint32_t unit : round.dropped_units) unit_scales[unit] *= round.dropped_factor;
  unit_scales.resize(unit_scales.size() + units_per_round(), 1);
}

std::vector<double> TreeDropout::compute_tree_scales(size_t round_count) const {
  GBDT_ASSERT(round_count <= init_round_count_ + rounds_.size());
  std::vector<double> unit_scales;
  for (size_t round = init_round_count_; round < round_count; ++round) {
    append_round_scales(rounds_[round - init_round_count_], unit_scales);
  }
  std::vector<double> tree_scales(std::min(init_round_count_, round_count) * trees_per_round_, 1);
  for (const double scale : unit_scales)
    tree_scales.insert(tree_scales.end(), trees_per_unit_, scale);
  return tree_scales;
}

}  // namespace gbdt
