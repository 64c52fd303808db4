#include <doctest/doctest.h>

#include <cmath>
#include <map>

#include "binning/bin_thresholds.hpp"
#include "support/fake_cluster.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("sort_and_count matches a std::map, with both sorting algorithms") {
  for (const size_t value_count : {5, 4000, 9000}) {
    std::vector<double> values = sample_uniform_values(1, value_count, -50, 50);
    std::map<double, uint64_t> expected;
    for (double& value : values) {
      value = std::round(value) / 3;  // includes 0.0 and -0.0
      ++expected[value];
    }
    values.push_back(std::nan(""));
    const std::vector<ValueCount> counts = sort_and_count(values);
    CHECK(std::ranges::equal(counts, expected, [](const ValueCount& actual, const auto& entry) {
      return actual.value == entry.first && actual.count == entry.second;
    }));
  }
}

TEST_CASE("choose_thresholds separates all values at their midpoints if there are enough bins") {
  const std::vector<ValueCount> counts{{-2, 50}, {0, 1}, {1, 50}, {5, 3}};
  CHECK(choose_thresholds(counts, 4) == std::vector<double>{-1, 0.5, 3});
}

TEST_CASE("choose_thresholds returns quantiles, and isolates a frequent value") {
  std::vector<ValueCount> counts(100);
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = {static_cast<double>(i), 1};
  CHECK(choose_thresholds(counts, 4) == std::vector<double>{24.5, 49.5, 74.5});
  counts[40].count = 60;
  const std::vector<double> thresholds = choose_thresholds(counts, 8);
  CHECK(thresholds.size() == 7);
  CHECK(std::ranges::includes(thresholds, std::vector{39.5, 40.5}));
}

TEST_CASE("find_bin_thresholds on a cluster matches a single process") {
  constexpr size_t kRowCount = 40'000;  // more than the quantile sample
  const std::vector<std::vector<double>> columns{sample_uniform_values(1, kRowCount),
                                                 sample_integer_values(2, kRowCount, 300)};
  const auto find_local_thresholds = [&](const RowDistribution& distribution) {
    const std::vector<std::vector<double>> local_columns{
        select_local_values(columns[0], distribution),
        select_local_values(columns[1], distribution)};
    ThreadPool pool(2);
    return find_bin_thresholds(view_as_table(local_columns), distribution, 64, pool);
  };
  const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    return find_local_thresholds(distribute_round_robin(rank, communicator, {9, 29'991, 10'000}));
  };
  const std::vector<BinThresholds> expected = find_local_thresholds(RowDistribution(kRowCount));
  for (const std::vector<BinThresholds>& actual : run_on_fake_cluster(2, run_worker)) {
    for (size_t column = 0; column < columns.size(); ++column) {
      CHECK(actual[column].thresholds.size() == 63);
      CHECK(actual[column].thresholds == expected[column].thresholds);
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
