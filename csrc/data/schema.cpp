#include "data/schema.hpp"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "data/column_encoding.hpp"
#include "data/column_profile.hpp"
#include "data/sparse_input.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Returns, for each column of `schema`, its index in `input`.
std::vector<size_t> match_columns(const Schema& schema, const InputTable& input) {
  std::vector<size_t> input_indices(schema.columns.size());
  if (!schema.has_column_names || !input.has_column_names) {
    if (input.column_count() != input_indices.size()) {
      throw_input_error(ErrorArgument{"X"}, " has ", input.column_count(), " features, but ",
                        ErrorModelName{}, " is expecting ", input_indices.size(),
                        " features as input");
    }
    std::iota(input_indices.begin(), input_indices.end(), 0);
    return input_indices;
  }
  constexpr size_t kDuplicateName = ~size_t{0};
  std::unordered_map<std::string_view, size_t> index_by_name;
  for (size_t index = 0; index < input.columns.size(); ++index) {
    const auto [entry, is_inserted] = index_by_name.try_emplace(input.columns[index].name, index);
    if (!is_inserted) entry->second = kDuplicateName;
  }
  for (size_t column = 0; column < input_indices.size(); ++column) {
    const auto entry = index_by_name.find(schema.columns[column].name);
    if (entry == index_by_name.end()) {
      throw_input_error(ErrorArgument{"X"}, " lacks ", schema.make_error_column(column),
                        ", which the model was trained on");
    }
    if (entry->second == kDuplicateName) {
      throw_input_error(ErrorArgument{"X"}, " has ", schema.make_error_column(column),
                        " more than once: rename or drop one");
    }
    input_indices[column] = entry->second;
  }
  return input_indices;
}

TableView convert_sparse_matrix(const Schema& schema, const InputTable& input) {
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    const ColumnSchema& column_schema = schema.columns[column];
    if (column_schema.is_categorical || column_schema.is_text || column_schema.is_ordered()) {
      throw_input_error(schema.make_error_column(column), " is ",
                        column_schema.is_text ? "text" : "categorical",
                        ", and a sparse matrix supports only numeric columns");
    }
  }
  TableView table{
      .row_count = input.row_count, .columns = {}, .sparse = input.sparse, .owners = input.owners};
  if (table.sparse && schema.absent_is_missing) table.sparse->absent_value = std::nan("");
  return table;
}

// Passes the values of a sparse column to `on_scan` without densifying the column.
template <class ScanCallback>
void scan_sparse_column(const Schema& schema, size_t column, const InputColumn& input_column,
                        size_t row_count, const RowSubset& rows, ThreadPool& pool,
                        const ScanCallback& on_scan) {
  const std::vector<double> values = collect_sparse_values(input_column, row_count, rows);
  InputColumn compact_column;
  compact_column.values = Column::from_values(values.data());
  on_scan(column, ColumnScan(compact_column, schema.columns[column], values.size(), {}, pool));
}

// Sets the columns of `table` for which `sparse_columns` is not null. The table becomes sparse if
// those are the majority and no column is categorical or text.
void add_sparse_columns(const Schema& schema, std::span<const InputColumn* const> sparse_columns,
                        TableView& table, ThreadPool& pool) {
  const size_t dense_count = std::ranges::count(sparse_columns, nullptr);
  const auto is_numeric = [](const ColumnSchema& column) {
    return !column.is_categorical && !column.is_text;
  };
  if (2 * dense_count < sparse_columns.size() && std::ranges::all_of(schema.columns, is_numeric)) {
    compress_rows(table, sparse_columns, pool);
    return;
  }
  for (size_t column = 0; column < sparse_columns.size(); ++column) {
    if (sparse_columns[column] == nullptr) continue;
    InputColumn dense_column = *sparse_columns[column];
    densify_column(dense_column, table.row_count, table.owners);
    table.columns[column] = dense_column.values;
  }
}

// Calls on_scan(column, scan) before it encodes each column. A numeric column that needs no
// conversion is neither scanned nor copied, unless `should_scan_all_columns`.
template <class ScanCallback>
TableView encode_table(const Schema& schema, const InputTable& input, const RowSubset& rows,
                       ThreadPool& pool, bool should_scan_all_columns,
                       const ScanCallback& on_scan) {
  const std::vector<size_t> input_indices = match_columns(schema, input);
  if (input.sparse) return convert_sparse_matrix(schema, input);
  TableView table{.row_count = input.row_count,
                  .columns = std::vector<Column>(input_indices.size()),
                  .owners = input.owners};
  std::vector<size_t> scanned_columns;
  std::vector<const InputColumn*> sparse_columns(input_indices.size());
  for (size_t column = 0; column < input_indices.size(); ++column) {
    const InputColumn& input_column = input.columns[input_indices[column]];
    const bool needs_encoding = schema.columns[column].needs_encoding();
    table.columns[column] = input_column.values;
    if (is_zero_filled(input_column) && !needs_encoding) sparse_columns[column] = &input_column;
    if (should_scan_all_columns || needs_encoding ||
        (!input_column.is_dense_numeric() && sparse_columns[column] == nullptr))
      scanned_columns.push_back(column);
  }
  std::vector<EncodedColumn> encoded_columns(scanned_columns.size());
  pool.parallel_for(encoded_columns.size(), [&](size_t task, size_t) {
    const size_t column = scanned_columns[task];
    const InputColumn& input_column = input.columns[input_indices[column]];
    if (sparse_columns[column] != nullptr) {
      scan_sparse_column(schema, column, input_column, input.row_count, rows, pool, on_scan);
      return;
    }
    const ColumnScan scan(input_column, schema.columns[column], input.row_count, rows, pool);
    on_scan(column, scan);
    encoded_columns[task] = encode_column(schema, column, scan, pool);
  });
  for (size_t task = 0; task < encoded_columns.size(); ++task) {
    const EncodedColumn& encoded = encoded_columns[task];
    table.columns[scanned_columns[task]] = encoded.values;
    if (encoded.ngram_lists) table.text_columns[scanned_columns[task]] = encoded.ngram_lists;
  }
  keep_alive(table.owners, std::move(encoded_columns));
  add_sparse_columns(schema, sparse_columns, table, pool);
  return table;
}

}  // namespace

std::string Schema::describe_column(size_t column) const {
  return has_column_names ? concat("column '", columns[column].name, "'")
                          : concat("column ", column);
}

Schema make_initial_schema(const InputTable& input) {
  if (input.column_count() == 0) throw_input_error(ErrorArgument{"X"}, " has no columns");
  ColumnSchema initial_column;
  initial_column.type = ValueType::number;
  initial_column.inference = KindInference::full;
  Schema schema{.has_column_names = input.has_column_names,
                .columns = std::vector<ColumnSchema>(input.column_count(), initial_column)};
  for (size_t column = 0; column < input.columns.size(); ++column) {
    if (input.has_column_names) schema.columns[column].name = input.columns[column].name;
    schema.columns[column].is_categorical = input.columns[column].is_categorical;
  }
  match_columns(schema, input);  // throws if a name is duplicated
  return schema;
}

TableView infer_schema_and_encode(Schema& schema, const InputTable& input, const RowSubset& rows,
                                  ThreadPool& pool) {
  const auto infer_column = [&](size_t column, const ColumnScan& scan) {
    ColumnSchema& column_schema = schema.columns[column];
    ColumnProfile(scan, column_schema, schema.has_column_names, pool)
        .infer_column_schema(schema, column);
    if (column_schema.is_categorical) column_schema.categories = scan.collect_categories(pool);
  };
  TableView table = encode_table(schema, input, rows, pool, schema.has_column_names, infer_column);
  for (ColumnSchema& column : schema.columns) column.inference = KindInference::none;
  return table;
}

TableView apply_schema(const Schema& schema, const InputTable& input, ThreadPool& pool,
                       const RowSubset& rows) {
  return encode_table(schema, input, rows, pool, /*should_scan_all_columns=*/false,
                      [](size_t, const ColumnScan&) {});
}

}  // namespace gbdt
