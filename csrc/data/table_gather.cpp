#include "data/table_gather.hpp"

namespace gbdt {

TableView allgather_table(const TableView& table, const RowDistribution& row_distribution) {
  if (!row_distribution.is_distributed()) return table;
  const auto read_column = [&](size_t column, IndexRange rows, double* out) {
    table.columns[column].read(rows, out);
  };
  TableView global_table{row_distribution.global_row_count(), {}};
  const AlignedBuffer<double>& values =
      keep_alive(global_table.owners,
                 row_distribution.allgather_columns<double>(table.columns.size(), read_column));
  const size_t stride = round_up(row_distribution.global_row_count(), 8);
  for (size_t column = 0; column < table.columns.size(); ++column)
    global_table.columns.push_back(Column::from_values(&values[column * stride]));
  return global_table;
}

TableView allgather_row_sample(const TableView& table, const RowDistribution& row_distribution,
                               size_t max_row_count) {
  const RowSubset row_subset = row_distribution.sample_rows(max_row_count);
  return allgather_table(table.select_rows(row_subset), row_distribution.select_rows(row_subset));
}

}  // namespace gbdt
