// Constructs tables that refer to the caller's memory.

#include "c_api/handles.hpp"
#include "data/arrow.hpp"
#include "data/dictionary_encoder.hpp"

namespace gbdt::c_api {
namespace {

constexpr size_t kMaxColumnCount = std::numeric_limits<int32_t>::max();
constexpr size_t kMaxValueCount = size_t{1} << 48;

Column make_contiguous_column(const void* values, gbdt_type type, size_t count) {
  using enum NumberType;
  static constexpr std::array<Column, 5> kColumnsByType{{{nullptr, 8, f64},
                                                         {nullptr, 4, f32},
                                                         {nullptr, 8, i64},
                                                         {nullptr, 4, i32},
                                                         {nullptr, 1, u8}}};
  if (static_cast<size_t>(type) >= kColumnsByType.size())
    throw_input_error("type is ", static_cast<int>(type), ", which is not a gbdt_type");
  Column column = kColumnsByType[type];
  column.data = count > 0 ? require_non_null(values, "values") : values;
  return column;
}

InputTable make_empty_input(size_t row_count, size_t column_count) {
  if (column_count > kMaxColumnCount || row_count > kMaxValueCount)
    throw_input_error("a table cannot have ", row_count, " rows and ", column_count, " columns");
  InputTable input;
  input.row_count = row_count;
  return input;
}

void add_column(gbdt_table* table, const char* name, InputColumn column) {
  if (!table->accepts_columns)
    throw_input_error("columns can be added only to a table from gbdt_table_create");
  column.name = require_non_null(name, "name");
  table->input.columns.push_back(std::move(column));
}

}  // namespace

std::vector<Column> make_column_views(const double* values, size_t column_count) {
  if (values == nullptr) return {};
  std::vector<Column> columns;
  columns.reserve(column_count);
  for (size_t c = 0; c < column_count; ++c)
    columns.push_back({values + c, static_cast<ptrdiff_t>(column_count * sizeof(double))});
  return columns;
}

InputColumn make_string_column(const char* const* texts, size_t row_count, SharedOwners& owners) {
  AlignedBuffer<int32_t> indices(row_count);
  DictionaryEncoder<std::string_view> encoder;
  for (size_t row = 0; row < row_count; ++row) {
    const char* text = require_non_null(texts, "texts")[row];
    indices[row] = text != nullptr ? encoder(text) : -1;
  }
  Dictionary dictionary;  // copies the strings, which the caller may then free
  for (const std::string_view text : encoder.keys()) dictionary.emplace_back(std::string(text));
  InputColumn column;
  set_dictionary(column, std::move(indices), std::move(dictionary), owners);
  return column;
}

}  // namespace gbdt::c_api

using namespace gbdt;
using namespace gbdt::c_api;

gbdt_status gbdt_table_from_dense(const void* values, gbdt_type type, size_t rows, size_t columns,
                                  gbdt_layout layout, gbdt_table** table, gbdt_error* error) {
  return create_handle(table, error, [&] {
    InputTable input = make_empty_input(rows, columns);
    if (columns > 0 && rows > kMaxValueCount / columns)
      throw_input_error("a table of ", rows, " x ", columns, " exceeds the maximum of ",
                        kMaxValueCount, " values");
    if (static_cast<size_t>(layout) > GBDT_COLUMN_MAJOR)
      throw_input_error("layout is ", static_cast<int>(layout), ", which is not a gbdt_layout");
    const Column first_column = make_contiguous_column(values, type, rows * columns);
    const bool is_row_major = layout == GBDT_ROW_MAJOR;
    input.columns.resize(columns);
    for (size_t c = 0; rows > 0 && c < columns; ++c) {
      input.columns[c].values = {
          static_cast<const std::byte*>(values) +
              c * (is_row_major ? 1 : rows) * first_column.stride,
          first_column.stride * static_cast<ptrdiff_t>(is_row_major ? columns : 1),
          first_column.type};
    }
    return gbdt_table{std::move(input)};
  });
}

gbdt_status gbdt_table_from_csr(const int64_t* starts, const int32_t* column_indices,
                                const void* values, gbdt_type type, size_t rows, size_t columns,
                                gbdt_table** table, gbdt_error* error) {
  return create_handle(table, error, [&] {
    InputTable input = make_empty_input(rows, columns);
    const auto entry_count = static_cast<size_t>(require_non_null(starts, "starts")[rows]);
    if (entry_count > 0) require_non_null(column_indices, "column_indices");
    const CsrMatrixView sparse{.column_count = columns,
                               .row_offsets = starts,
                               .column_indices = column_indices,
                               .values = make_contiguous_column(values, type, entry_count)};
    sparse.validate_indices(rows, entry_count);
    sparse.validate_unique_columns(rows);
    input.sparse = sparse;
    return gbdt_table{std::move(input)};
  });
}

gbdt_status gbdt_table_from_arrow(ArrowArrayStream* stream, gbdt_table** table, gbdt_error* error) {
  const gbdt_status status = create_handle(table, error, [&] {
    if (require_non_null(stream, "stream")->release == nullptr)
      throw_input_error("stream has already been released");
    return gbdt_table{read_arrow_table(*stream, nullptr, 1, {})};
  });
  if (stream != nullptr && stream->release != nullptr) stream->release(stream);
  return status;
}

gbdt_status gbdt_table_create(size_t rows, gbdt_table** table, gbdt_error* error) {
  return create_handle(table, error, [&] {
    InputTable input = make_empty_input(rows, 0);
    input.has_column_names = true;
    return gbdt_table{.input = std::move(input), .accepts_columns = true};
  });
}

gbdt_status gbdt_table_add_numbers(gbdt_table* table, const char* name, const void* values,
                                   gbdt_type type, ptrdiff_t stride, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    InputColumn column;
    column.values =
        make_contiguous_column(values, type, require_non_null(table, "table")->input.row_count);
    if (stride != 0) column.values.stride = stride;
    add_column(table, name, std::move(column));
  });
}

gbdt_status gbdt_table_add_texts(gbdt_table* table, const char* name, const char* const* texts,
                                 gbdt_error* error) {
  return catch_exceptions(error, [&] {
    InputTable& input = require_non_null(table, "table")->input;
    add_column(table, name, make_string_column(texts, input.row_count, input.owners));
  });
}

size_t gbdt_table_rows(const gbdt_table* table) {
  return table != nullptr ? table->input.row_count : 0;
}

void gbdt_table_free(gbdt_table* table) { delete table; }
