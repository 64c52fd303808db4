#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "simd/exact_sum.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

double sum_in_chunks(std::span<const double> values, size_t chunk_size) {
  ExactSum sum;
  for (size_t chunk = 0; chunk < ceil_div(values.size(), chunk_size); ++chunk) {
    const IndexRange range = IndexRange{0, values.size()}.get_chunk(chunk, chunk_size);
    Block<double> scratch;
    std::copy_n(&values[range.begin], range.size(), scratch.data());
    sum += ExactSum(scratch.data(), range.size());
  }
  return sum.value();
}

TEST_CASE("ExactSum keeps a term that floating-point addition loses") {
  const std::vector<double> values{1e20, 1, -1e20};
  for (const size_t chunk_size : {1, 2, 3}) CHECK(sum_in_chunks(values, chunk_size) == 1);
}

TEST_CASE("ExactSum equals the correctly rounded sum of 128-bit integers") {
  std::vector<double> values(2000);
  __int128_t integer_sum = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t significand = static_cast<int64_t>(derive_seed(1, i)) >> 11;
    const __int128_t term = significand * (__int128_t{1} << (i % 20));
    integer_sum += term;
    values[i] = static_cast<double>(term);
  }
  CHECK(sum_in_chunks(values, kBlockRows) == static_cast<double>(integer_sum));
}

TEST_CASE("ExactSum depends on neither the order nor the grouping of the terms") {
  std::vector<double> values = sample_uniform_values(2, 2000, -1, 1);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::ldexp(values[i], static_cast<int>(sample_integer(3, i, 400)) - 200);
  const double expected = sum_in_chunks(values, kBlockRows);
  std::ranges::sort(values);
  for (const size_t chunk_size : {1, 7, 100}) CHECK(sum_in_chunks(values, chunk_size) == expected);
}

TEST_CASE("ExactSum propagates infinity and NaN") {
  CHECK(sum_in_chunks(std::vector{1.0, -HUGE_VAL}, 1) == -HUGE_VAL);
  CHECK(std::isnan(sum_in_chunks(std::vector{HUGE_VAL, -HUGE_VAL}, 1)));
  CHECK(std::isnan(sum_in_chunks(std::vector{1.0, std::nan("")}, 2)));
}

}  // namespace
}  // namespace gbdt::testing
