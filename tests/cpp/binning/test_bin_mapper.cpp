#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "binning/bin_condition.hpp"
#include "binning/bin_mapper.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

size_t find_bin_by_counting(const std::vector<double>& thresholds, double value) {
  if (std::isnan(value)) return thresholds.size() + 1;
  return std::ranges::count_if(thresholds, [&](double threshold) { return threshold < value; });
}

template <class T>
void check_bins_near_thresholds(const std::vector<double>& thresholds) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  std::vector<T> values{-kInfinity, kInfinity, std::numeric_limits<T>::quiet_NaN()};
  for (const double threshold : thresholds) {
    const auto nearest = static_cast<T>(threshold);
    values.insert(values.end(), {std::nextafter(nearest, -kInfinity), nearest,
                                 std::nextafter(nearest, kInfinity)});
  }
  values.resize(round_up(values.size(), 64));
  const BinMapper mapper(thresholds);
  std::vector<BinIndex> expected(values.size());
  std::vector<BinIndex> scalar_bins(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    expected[i] = find_bin_by_counting(thresholds, values[i]);
    scalar_bins[i] = mapper.map_to_bins(values[i]);
  }
  std::vector<BinIndex> kernel_bins(values.size());
  mapper.map_to_bins(values.data(), values.size(), kernel_bins.data());
  CHECK(scalar_bins == expected);
  CHECK(kernel_bins == expected);
}

TEST_CASE("BinMapper counts the thresholds below values that are one ulp from a threshold") {
  for (const size_t threshold_count : {0, 1, 2, 7, 8, 31, 32, 100, 128, 254}) {
    CAPTURE(threshold_count);
    std::vector<double> thresholds = sample_uniform_values(1, threshold_count, -5, 5);
    std::ranges::sort(thresholds);
    check_bins_near_thresholds<float>(thresholds);
    check_bins_near_thresholds<double>(thresholds);
  }
}

TEST_CASE("BinCondition::from_threshold routes value bins by order and the missing bin by flag") {
  for (const size_t missing_bin : {1, 2, 100, 255}) {
    for (const size_t last_left_bin : {size_t{0}, missing_bin / 2, missing_bin - 1}) {
      for (const bool missing_left : {false, true}) {
        const auto condition =
            BinCondition::from_threshold(last_left_bin, missing_bin, missing_left);
        CHECK(condition.goes_left(missing_bin) == missing_left);
        for (size_t bin = 0; bin < missing_bin; ++bin)
          CHECK(condition.goes_left(bin) == (bin <= last_left_bin));
      }
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
