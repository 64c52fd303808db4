// Checks the inferred groups against duplicate rows that are known by construction.
#include <doctest/doctest.h>

#include "duplicates/inference.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kRowCount = 600;
constexpr size_t kColumnCount = 6;

// Row i is a copy of the independent sample `sample_indices[i]`, with uniform noise in
// [0, noise_scale) added to each feature. If `level_count` is nonzero, the features are integers
// below it.
struct TableSpec {
  std::vector<uint32_t> sample_indices;
  double noise_scale = 0;
  size_t level_count = 0;
};

RowGroups infer_groups(const TableSpec& spec) {
  std::vector<std::vector<double>> columns(kColumnCount);
  std::vector<double> labels;
  for (size_t row = 0; row < kRowCount; ++row) {
    const uint64_t seed = derive_seed(1, spec.sample_indices[row]);
    const std::vector<double> features =
        spec.level_count > 0 ? sample_integer_values(seed, kColumnCount, spec.level_count)
                             : sample_uniform_values(seed, kColumnCount);
    for (size_t column = 0; column < kColumnCount; ++column) {
      const double noise = spec.noise_scale * sample_uniform(2, row * kColumnCount + column);
      columns[column].push_back(features[column] + noise);
    }
    labels.push_back(features[0] + 2 * sample_uniform(seed, kColumnCount));
  }
  const auto schema = std::make_shared<Schema>();
  schema->columns.resize(kColumnCount);
  ThreadPool pool(1);
  const BinnedDataset dataset = BinnedDataset::build(schema, view_as_table(columns), 255, pool);
  return find_duplicate_groups(dataset, view_as_label_info(labels), pool);
}

// Returns row % sample_count for each row, which is also its group index in order of first row.
std::vector<uint32_t> make_sample_indices(size_t sample_count) {
  std::vector<uint32_t> sample_indices(kRowCount);
  for (size_t row = 0; row < kRowCount; ++row) sample_indices[row] = row % sample_count;
  return sample_indices;
}

TEST_CASE("find_duplicate_groups groups exactly the copies of each row") {
  for (const size_t sample_count : {200, 450}) {  // with 450, half of the rows have no copy
    for (const double noise_scale : {0.0, 0.005}) {
      CAPTURE(sample_count);
      CAPTURE(noise_scale);
      const std::vector<uint32_t> sample_indices = make_sample_indices(sample_count);
      const RowGroups groups =
          infer_groups({.sample_indices = sample_indices, .noise_scale = noise_scale});
      REQUIRE(groups.size() == sample_count);
      CHECK(groups.is_inferred);
      CHECK(groups.gather_ids(RowDistribution(kRowCount)) == sample_indices);
    }
  }
}

TEST_CASE("find_duplicate_groups does not group independent rows") {
  // With 2 or 3 levels, many independent rows have equal features.
  for (const size_t level_count : {0, 2, 3}) {
    CAPTURE(level_count);
    const TableSpec spec{.sample_indices = make_sample_indices(kRowCount),
                         .level_count = level_count};
    CHECK(infer_groups(spec).size() == 0);
  }
}

}  // namespace
}  // namespace gbdt::testing
