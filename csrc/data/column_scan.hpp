// One input column in a uniform representation, numeric or factorized, for schema inference and
// encoding.
#pragma once

#include "data/schema.hpp"

namespace gbdt {

struct ColumnScan {
  // Factorizes `input_column` if it has strings or a dictionary, or if `column_schema` is not
  // numeric. Otherwise converts it to numbers.
  ColumnScan(const InputColumn& input_column, const ColumnSchema& column_schema,
             size_t input_row_count, const RowSubset& selected_rows, ThreadPool& pool);

  // Returns the distinct values of the selected rows, in ascending order.
  std::vector<Category> collect_categories(ThreadPool& pool) const;

  const FactorizedColumn& get_factorized() const {
    if (!factorized) throw std::logic_error("the column is not factorized");
    return *factorized;
  }

  // Calls visit(value, row_count) for each entry of `factorized.values` that a selected row has.
  template <class Visitor>
  void for_each_entry(ThreadPool& pool, const Visitor& visit) const {
    const FactorizedColumn& entries = get_factorized();
    std::vector<uint32_t> row_counts(entries.values.size() + 1);  // element 0 counts missing values
    for_each_row([&](size_t row) { ++row_counts[entries.indices[row] + 1]; });
    for (size_t index = 0; index < entries.values.size(); ++index) {
      poll_cancellation(pool, index);
      const std::optional<CategoryView>& value = entries.values[index];
      if (value && row_counts[index + 1] > 0) visit(*value, row_counts[index + 1]);
    }
  }

  // Calls visit(row) for each selected row.
  template <class Visitor>
  void for_each_row(const Visitor& visit) const {
    const size_t selected_count = count_selected_rows();
    for (size_t i = 0; i < selected_count; ++i) visit(row_subset ? (*row_subset)[i] : i);
  }

  // Returns a view of the selected rows of `numbers`.
  Column select_numbers() const {
    Column selected = numbers;
    selected.row_indices = row_subset ? row_subset->data() : nullptr;
    return selected;
  }
  size_t count_selected_rows() const { return row_subset ? row_subset->size() : row_count; }

  InputColumn column;  // dense, with periods as timestamps and intervals normalized
  size_t row_count;
  const RowSubset& row_subset;
  SharedOwners owners;
  std::optional<FactorizedColumn> factorized;
  Column numbers;  // valid if `factorized` is not set
};

}  // namespace gbdt
