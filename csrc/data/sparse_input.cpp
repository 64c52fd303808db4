#include "data/sparse_input.hpp"

#include <algorithm>
#include <numeric>

namespace gbdt {
namespace {

const auto& get_sparse_index(const InputColumn& column) {
  if (!column.sparse_index) throw std::logic_error("the column is not sparse");
  return *column.sparse_index;
}

// Calls visit(row, value) for each stored value.
template <class Visitor>
void for_each_stored_value(const InputColumn& column, const Visitor& visit) {
  const std::span<const int32_t> stored_rows = get_sparse_index(column).row_indices;
  for_each_value<double>(column.values, stored_rows.size(),
                         [&](size_t index, double value) { visit(stored_rows[index], value); });
}

template <class T>
Column scatter_values(const InputColumn& column, size_t row_count, SharedOwners& owners) {
  const auto fill_value = static_cast<T>(get_sparse_index(column).fill_value);
  T* numbers = keep_alive(owners, AlignedBuffer<T>(row_count, fill_value)).data();
  for_each_stored_value(column,
                        [&](size_t row, double value) { numbers[row] = static_cast<T>(value); });
  if constexpr (std::is_same_v<T, uint8_t>) {
    return {numbers, 1, NumberType::u8};
  } else {
    return Column::from_values(numbers);
  }
}

}  // namespace

void densify_column(InputColumn& column, size_t row_count, SharedOwners& owners) {
  const bool fits_byte = is_zero_filled(column) && column.values.type == NumberType::u8;
  column.values = fits_byte ? scatter_values<uint8_t>(column, row_count, owners)
                            : scatter_values<double>(column, row_count, owners);
  column.sparse_index.reset();
}

std::vector<double> collect_sparse_values(const InputColumn& column, size_t row_count,
                                          const RowSubset& rows) {
  std::vector<double> values;
  for_each_stored_value(column, [&](size_t row, double value) {
    if (!rows || std::ranges::binary_search(*rows, row)) values.push_back(value);
  });
  if (values.size() < (rows ? rows->size() : row_count))
    values.push_back(get_sparse_index(column).fill_value);
  return values;
}

void compress_rows(TableView& table, std::span<const InputColumn* const> sparse_columns,
                   ThreadPool& pool) {
  const auto for_each_nonzero = [&](const auto& visit) {
    for (size_t column = 0; column < sparse_columns.size(); ++column) {
      pool.throw_if_cancelled();
      const auto visit_value = [&](size_t row, double value) {
        if (value != 0) visit(row, column, value);
      };
      if (sparse_columns[column] != nullptr) {
        for_each_stored_value(*sparse_columns[column], visit_value);
      } else {
        for_each_value<double>(table.columns[column], table.row_count, visit_value);
      }
    }
  };
  // Counts are stored at row + 2, so after the prefix sum `row_offsets[row + 1]` is the start of
  // `row`. Filling the row advances it to the row's end, which is its final value.
  std::vector<int64_t>& row_offsets =
      keep_alive(table.owners, std::vector<int64_t>(table.row_count + 2));
  for_each_nonzero([&](size_t row, size_t, double) { ++row_offsets[row + 2]; });
  std::partial_sum(row_offsets.begin(), row_offsets.end(), row_offsets.begin());
  int32_t* column_indices =
      keep_alive(table.owners, AlignedBuffer<int32_t>(row_offsets.back())).data();
  double* values = keep_alive(table.owners, AlignedBuffer<double>(row_offsets.back())).data();
  for_each_nonzero([&](size_t row, size_t column, double value) {
    const int64_t index = row_offsets[row + 1]++;
    column_indices[index] = static_cast<int32_t>(column);
    values[index] = value;
  });
  table.sparse = CsrMatrixView{.column_count = sparse_columns.size(),
                               .row_offsets = row_offsets.data(),
                               .column_indices = column_indices,
                               .values = Column::from_values(values)};
  table.columns.clear();
}

}  // namespace gbdt
