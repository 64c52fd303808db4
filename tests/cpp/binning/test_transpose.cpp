#include <doctest/doctest.h>

#include <vector>

#include "binning/transpose.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

void check_transpose(size_t row_count, size_t column_count, size_t row_stride) {
  constexpr BinIndex kSentinel = 255;
  constexpr size_t kSentinelCount = 16;
  std::vector<BinIndex> bins(row_count * column_count);
  for (size_t i = 0; i < bins.size(); ++i) bins[i] = sample_integer(1, i, kSentinel);
  std::vector<const BinIndex*> columns(column_count);
  for (size_t i = 0; i < column_count; ++i) columns[i] = bins.data() + i * row_count;
  std::vector<BinIndex> row_major(row_count * row_stride + kSentinelCount, kSentinel);
  get_kernels<TransposeKernels>().transpose_columns(columns, row_count, row_stride,
                                                    row_major.data());
  std::vector<BinIndex> actual;
  for (size_t i = 0; i < column_count; ++i) {
    for (size_t row = 0; row < row_count; ++row) actual.push_back(row_major[row * row_stride + i]);
  }
  CHECK(actual == bins);
  CHECK(std::vector(row_major.end() - kSentinelCount, row_major.end()) ==
        std::vector(kSentinelCount, kSentinel));
}

TEST_CASE("transpose_columns: copies every bin, and writes nothing past the last row") {
  for (const size_t row_count : {0, 1, 16, 31, 48}) {
    for (size_t column_count = 1; column_count <= 35; ++column_count) {
      CAPTURE(row_count);
      CAPTURE(column_count);
      check_transpose(row_count, column_count, column_count);
      check_transpose(row_count, column_count, column_count + 3);
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
