#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "learner/bag_sampler.hpp"

namespace gbdt {
namespace {

constexpr size_t kUnitCount = 200;

std::vector<float> sample_bag(const BagSampler& sampler, size_t tree_index, uint64_t seed = 0) {
  std::vector<float> counts(sampler.unit_count(), -1);
  sampler.sample_counts(seed, tree_index, counts);
  return counts;
}

// Returns 0.5 for the even units and 1.5 for the odd units.
std::vector<double> make_alternating_weights() {
  std::vector<double> weights(kUnitCount);
  for (size_t unit = 0; unit < kUnitCount; ++unit) weights[unit] = unit % 2 == 0 ? 0.5 : 1.5;
  return weights;
}

// Returns the mean count of the units that have `parity`, over trees 1 to 200.
double compute_mean_count(const BagSampler& sampler, size_t parity) {
  constexpr size_t kTreeCount = 200;
  double sum = 0;
  for (size_t tree_index = 1; tree_index <= kTreeCount; ++tree_index) {
    const std::vector<float> counts = sample_bag(sampler, tree_index);
    for (size_t unit = parity; unit < kUnitCount; unit += 2) sum += counts[unit];
  }
  return 2 * sum / (kTreeCount * kUnitCount);
}

TEST_CASE("bootstrap has draw_count draws, and depends only on the seed and the tree index") {
  for (const std::vector<double>& weights : {std::vector<double>(), make_alternating_weights()}) {
    const BagSampler sampler(kUnitCount, 150, weights);
    const std::vector<float> counts = sample_bag(sampler, 3);
    CHECK(std::accumulate(counts.begin(), counts.end(), 0.0) == 150);
    CHECK(counts != sample_bag(sampler, 4));
    CHECK(counts != sample_bag(sampler, 3, 1));
    CHECK(counts == sample_bag(sampler, 3));
  }
}

TEST_CASE("weighted bootstrap samples units in proportion to their weight") {
  const BagSampler sampler(kUnitCount, kUnitCount, make_alternating_weights());
  CHECK(compute_mean_count(sampler, 0) == doctest::Approx(0.5).epsilon(0.02));
  CHECK(compute_mean_count(sampler, 1) == doctest::Approx(1.5).epsilon(0.02));
}

TEST_CASE("weighted bootstrap excludes every unit from one of ten consecutive trees") {
  // With this many draws, a unit is absent from a bag only if it is excluded.
  const BagSampler sampler(kUnitCount, 100 * kUnitCount, make_alternating_weights());
  std::vector<int> exclusion_counts(kUnitCount);
  for (size_t tree_index = 0; tree_index < 10; ++tree_index) {
    const std::vector<float> counts = sample_bag(sampler, tree_index);
    for (size_t unit = 0; unit < kUnitCount; ++unit)
      exclusion_counts[unit] += counts[unit] == 0 ? 1 : 0;
  }
  CHECK(exclusion_counts == std::vector<int>(kUnitCount, 1));
}

TEST_CASE("without a bootstrap, only units below the mean weight are subsampled") {
  const std::vector<float> all_units(kUnitCount, 1);
  CHECK(sample_bag(BagSampler(kUnitCount, 0, {}), 5) == all_units);
  const BagSampler sampler(kUnitCount, 0, make_alternating_weights());
  CHECK(sample_bag(sampler, 0) == all_units);
  CHECK(compute_mean_count(sampler, 0) == doctest::Approx(0.5).epsilon(0.02));
  CHECK(compute_mean_count(sampler, 1) == 1);
}

TEST_CASE("sampling weights are empty if all row weights are equal") {
  CHECK(compute_sampling_weights({}, {}).empty());
  CHECK(compute_sampling_weights(std::vector{2.0, 2.0, 2.0}, {}).empty());
}

TEST_CASE("sampling weight of a group is proportional to its mean row weight") {
  const std::vector<int32_t> group_ids{0, 1, 0, 0};
  const RowGroups groups(Column::from_category_ids(group_ids.data()), group_ids.size());
  CHECK(compute_sampling_weights(std::vector{1.0, 6.0, 2.0, 3.0}, groups) == std::vector{0.5, 1.5});
}

TEST_CASE("sampling weight of an outlier is capped at about 5% of the total") {
  std::vector<double> row_weights(1000, 1);
  row_weights[7] = 1e12;
  const std::vector<double> weights = compute_sampling_weights(row_weights, {});
  CHECK(std::accumulate(weights.begin(), weights.end(), 0.0) == doctest::Approx(1000));
  CHECK(weights[7] / weights[0] == doctest::Approx(50));
}

}  // namespace
}  // namespace gbdt
