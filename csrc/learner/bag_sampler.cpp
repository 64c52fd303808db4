#include "learner/bag_sampler.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/assert.hpp"
#include "runtime/binary_search.hpp"
#include "runtime/random.hpp"
#include "runtime/types.hpp"

namespace gbdt {

std::vector<double> compute_sampling_weights(std::span<const double> row_weights,
                                             const RowGroups& groups) {
  if (row_weights.empty()) return {};
  std::vector<double> weights(row_weights.begin(), row_weights.end());
  if (groups.size() > 0) weights.assign(groups.size(), 0);
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const RowIndex row : groups[group]) weights[group] += row_weights[row];
    weights[group] /= static_cast<double>(groups[group].size());
  }
  std::vector<double> sorted_weights = weights;
  std::ranges::sort(sorted_weights);
  if (sorted_weights.front() == sorted_weights.back()) return {};
  // Among units of median weight, one unit at `max_weight` receives about 5% of the draws.
  const auto unit_count = static_cast<double>(weights.size());
  const double max_weight =
      sorted_weights[sorted_weights.size() / 2] * std::max(unit_count / 20, 10.0);
  for (double& weight : weights) weight = std::clamp(weight, 1e-300, std::max(max_weight, 1e-300));
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / unit_count;
  for (double& weight : weights) weight /= mean;
  return weights;
}

void BagSampler::sample_counts(uint64_t seed, size_t tree_index, std::span<float> counts) const {
  GBDT_ASSERT(counts.size() == unit_count_);
  GBDT_ASSERT(weights_.empty() || weights_.size() == unit_count_);
  const uint64_t bag_seed = derive_tree_seed(seed, tree_index, TreeStream::bag);
  std::ranges::fill(counts, draw_count_ > 0 ? 0 : 1);
  if (weights_.empty()) {
    for (size_t draw = 0; draw < draw_count_; ++draw)
      ++counts[sample_integer(bag_seed, draw, unit_count_)];
  } else if (draw_count_ > 0) {
    sample_weighted_bootstrap(seed, tree_index, counts);
  } else {
    for (size_t unit = 0; unit < unit_count_; ++unit)
      counts[unit] = sample_uniform(bag_seed, unit) < get_expected_count(tree_index, unit) ? 1 : 0;
  }
}

// A unit of large weight would be in every bag, and so missing from the out-of-bag score. Each unit
// is therefore excluded from one tree in every kExclusionPeriod.
void BagSampler::sample_weighted_bootstrap(uint64_t seed, size_t tree_index,
                                           std::span<float> counts) const {
  constexpr size_t kExclusionPeriod = 10;
  const uint64_t period_seed = derive_seed(seed, tree_index / kExclusionPeriod);
  std::vector<double> cumulative_weights(unit_count_);
  double total_weight = 0;
  for (size_t unit = 0; unit < unit_count_; ++unit) {
    const size_t rank = permute_index(period_seed, unit, unit_count_);
    if (rank % kExclusionPeriod != tree_index % kExclusionPeriod) total_weight += weights_[unit];
    cumulative_weights[unit] = total_weight;
  }
  const uint64_t bag_seed = derive_tree_seed(seed, tree_index, TreeStream::bag);
  for (size_t draw = 0; draw < draw_count_; ++draw) {
    const double point = sample_uniform(bag_seed, draw) * total_weight;
    const size_t unit =
        find_last_true(unit_count_, [&](size_t i) { return cumulative_weights[i - 1] <= point; });
    ++counts[unit];
  }
}

double BagSampler::get_expected_count(size_t tree_index, size_t unit) const {
  if (weights_.empty()) return 1;
  if (draw_count_ > 0) return weights_[unit];
  return tree_index == 0 ? 1 : std::min(weights_[unit], 1.0);
}

uint64_t derive_tree_seed(uint64_t seed, size_t tree_index, TreeStream stream) {
  return derive_seed(derive_seed(~seed, tree_index), static_cast<uint64_t>(stream));
}

}  // namespace gbdt
