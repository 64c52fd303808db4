#include "binning/csc_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gbdt {
namespace {

constexpr size_t kMaxShardCount = 16;  // bounds memory: each shard has a cursor for every column

// Divides the rows into shards, and calls visit(shard, row, column, value) for each entry that
// differs from the absent value.
template <class Visit>
void for_each_present_entry(const CsrMatrixView& csr, size_t row_count, size_t shard_count,
                            ThreadPool& pool, const Visit& visit) {
  const bool is_absent_missing = std::isnan(csr.absent_value);
  pool.parallel_for(shard_count, [&](size_t shard, size_t) {
    const IndexRange rows{shard * row_count / shard_count, (shard + 1) * row_count / shard_count};
    for_each_block(rows, [&](IndexRange block) {
      pool.throw_if_cancelled();
      csr.for_each_entry(block, [&](size_t row, size_t column, double value) {
        if (is_absent_missing ? !std::isnan(value) : value != 0) visit(shard, row, column, value);
      });
    });
  });
}

}  // namespace

CscMatrix::CscMatrix(const CsrMatrixView& csr, size_t csr_row_count, ThreadPool& pool)
    : row_count(csr_row_count),
      absent_value(csr.absent_value),
      column_starts(csr.column_count + 1) {
  const size_t shard_count = std::min(pool.size(), kMaxShardCount);
  // By shard, then column: first the entry count, and after the prefix sum the next write index.
  std::vector<std::vector<size_t>> cursors(shard_count, std::vector<size_t>(csr.column_count));
  for_each_present_entry(
      csr, row_count, shard_count, pool,
      [&](size_t shard, size_t, size_t column, double) { ++cursors[shard][column]; });
  size_t entry_count = 0;
  for (size_t column = 0; column < csr.column_count; ++column) {
    for (std::vector<size_t>& shard_cursors : cursors)
      entry_count += std::exchange(shard_cursors[column], entry_count);
    column_starts[column + 1] = entry_count;
  }
  RowIndex* out_rows = keep_alive(row_index_owners, AlignedBuffer<RowIndex>(entry_count)).data();
  row_indices = out_rows;
  const auto scatter_entries = [&]<class T>(AlignedBuffer<T> buffer) {
    T* out_values = keep_alive(value_owners, std::move(buffer)).data();
    values = Column::from_values(out_values);
    for_each_present_entry(csr, row_count, shard_count, pool,
                           [&](size_t shard, size_t row, size_t column, double value) {
                             const size_t entry = cursors[shard][column]++;
                             out_rows[entry] = row;
                             out_values[entry] = static_cast<T>(value);
                           });
  };
  if (csr.values.fits_float32()) {
    scatter_entries(AlignedBuffer<float>(entry_count));
  } else {
    scatter_entries(AlignedBuffer<double>(entry_count));
  }
}

}  // namespace gbdt
