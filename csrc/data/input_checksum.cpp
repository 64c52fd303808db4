#include "data/input_checksum.hpp"

#include "data/column_scan.hpp"
#include "data/value_hash.hpp"

namespace gbdt {
namespace {

// Cheaper than hash_value, and 0 for a missing value.
uint64_t hash_number(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return std::isnan(value) ? 0 : ~(bits ^ bits >> 32);
}

uint64_t hash_entry(const CategoryView& value) {
  return is_string_category(value) ? hash_value(value) : hash_number(get_numeric_value(value));
}

uint64_t sum_column_hashes(const InputColumn& column, std::span<const uint64_t> row_keys,
                           ThreadPool& pool) {
  uint64_t sum = 0;
  if (column.strings != nullptr) {
    for (size_t row = 0; row < row_keys.size(); ++row) {
      poll_cancellation(pool, row);
      if (column.strings[row].data() != nullptr)
        sum += hash_value(column.strings[row]) * row_keys[row];
    }
    return sum;
  }
  const RowSubset all_rows;
  const ColumnScan scan(column, ColumnSchema(), row_keys.size(), all_rows, pool);
  if (!scan.factorized) {
    for_each_value<double>(scan.numbers, row_keys.size(), [&](size_t row, double value) {
      sum += hash_number(value) * row_keys[row];
    });
    return sum;
  }
  std::vector<uint64_t> hashes{0};  // element 0 is for missing values
  for (const std::optional<CategoryView>& value : scan.factorized->values)
    hashes.push_back(value ? hash_entry(*value) : 0);
  for (size_t row = 0; row < row_keys.size(); ++row)
    sum += hashes[scan.factorized->indices[row] + 1] * row_keys[row];
  return sum;
}

}  // namespace

uint64_t compute_checksum(const InputTable& batch, size_t first_row, ThreadPool& pool) {
  std::vector<uint64_t> row_keys(batch.row_count);
  for (size_t row = 0; row < batch.row_count; ++row)
    row_keys[row] = derive_seed(0, first_row + row) | 1;
  std::atomic<uint64_t> checksum = 0;
  pool.parallel_for(batch.columns.size(), [&](size_t index, size_t) {
    const InputColumn& column = batch.columns[index];
    const uint64_t column_key =
        batch.has_column_names ? hash_value(column.name) : derive_seed(1, index);
    checksum += sum_column_hashes(column, row_keys, pool) * (column_key | 1);
  });
  return checksum;
}

}  // namespace gbdt
