#include "distributed/row_distribution.hpp"

#include <algorithm>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {

RowDistribution::RowDistribution(std::shared_ptr<Communicator> communicator,
                                 std::vector<uint64_t> partition_sizes)
    : communicator_(std::move(communicator)), local_starts_{0}, global_starts_{0} {
  for (const uint64_t size : partition_sizes) local_starts_.push_back(local_starts_.back() + size);
  allreduce_sum(std::span(partition_sizes));
  for (const uint64_t size : partition_sizes)
    global_starts_.push_back(global_starts_.back() + size);
}

size_t RowDistribution::find_partition(size_t local_row) const {
  return std::ranges::upper_bound(local_starts_, local_row) - local_starts_.begin() - 1;
}

size_t RowDistribution::count_local_rows_before(size_t global_row) const {
  const size_t partition =
      std::ranges::upper_bound(global_starts_, global_row) - global_starts_.begin() - 1;
  if (partition == partition_count()) return local_row_count();
  return std::min(local_starts_[partition] + global_row - global_starts_[partition],
                  local_starts_[partition + 1]);
}

RowDistribution::UniformBlock RowDistribution::sample_uniform_block(uint64_t seed,
                                                                    IndexRange block) const {
  GBDT_ASSERT(block.size() <= kBlockRows && block.end <= local_row_count());
  UniformBlock values;
  std::fill_n(&values[block.size()], 16, 0.5F);  // padding for kernels that read full vectors
  for_each_partition_range(block, [&](IndexRange rows, size_t first_global_row) {
    get_kernels<MathKernels>().sample_uniform_rows(seed, first_global_row, rows.size(),
                                                   &values[rows.begin - block.begin]);
  });
  return values;
}

RowSubset RowDistribution::sample_rows(size_t max_row_count) const {
  if (global_row_count() <= max_row_count) return std::nullopt;
  std::vector<RowIndex> row_indices;
  for (size_t i = 0; i < max_row_count; ++i) {
    const size_t global_row = sample_stratified_index(0, i, max_row_count, global_row_count());
    const IndexRange local_rows = to_local_range({global_row, global_row + 1});
    if (local_rows.size() > 0) row_indices.push_back(local_rows.begin);
  }
  return row_indices;
}

RowDistribution RowDistribution::select_rows(const RowSubset& row_subset) const {
  if (!row_subset) return *this;
  if (!communicator_) return RowDistribution(row_subset->size());
  std::vector<uint64_t> partition_sizes(partition_count());
  size_t partition = 0;
  for (const RowIndex row : *row_subset) {
    GBDT_ASSERT(row < local_row_count());
    if (row < local_starts_[partition] || row >= local_starts_[partition + 1])
      partition = find_partition(row);
    ++partition_sizes[partition];
  }
  return {communicator_, std::move(partition_sizes)};
}

}  // namespace gbdt
