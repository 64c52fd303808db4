#include "data/column_encoding.hpp"

#include "data/float_width.hpp"
#include "data/magnitudes.hpp"
#include "data/string_formats.hpp"

namespace gbdt {
namespace {

// Calls store(row, encode(value, row)) for each selected row that is not missing. `encode` is
// called once per distinct value, with the first row that has it.
template <class Encoder, class Writer>
void encode_entries(const ColumnScan& scan, ThreadPool& pool, const Encoder& encode,
                    const Writer& store) {
  const FactorizedColumn& factorized = scan.get_factorized();
  std::vector<std::optional<double>> cache(factorized.values.size());
  size_t encoded_count = 0;
  scan.for_each_row([&](size_t row) {
    const int32_t index = factorized.indices[row];
    if (index < 0) return;
    if (!cache[index]) {
      if (!factorized.values[index]) return;
      poll_cancellation(pool, encoded_count++);
      cache[index] = encode(*factorized.values[index], row);
    }
    store(row, *cache[index]);
  });
}

}  // namespace

EncodedColumn encode_column(const Schema& schema, size_t column, const ColumnScan& scan,
                            ThreadPool& pool) {
  const ColumnSchema& column_schema = schema.columns[column];
  const ValueType type = scan.column.type;
  EncodedColumn encoded{scan.numbers, scan.owners, nullptr};
  if (!scan.factorized) {
    if (!needs_unit_check(column_schema, type)) return encoded;
    const auto check_value = [&](size_t index, double value) {
      check_unit(schema, column, value, type, scan.row_subset ? (*scan.row_subset)[index] : index);
    };
    for_each_value<double>(scan.select_numbers(), scan.count_selected_rows(), check_value);
    return encoded;
  }
  const NumberType number_type = scan.column.values.type;
  const bool is_narrow_float = number_type == NumberType::f16 || number_type == NumberType::f32;
  if (column_schema.is_text) encoded.ngram_lists = std::make_shared<NgramLists>();
  const auto encode = [&](const CategoryView& value, size_t row) {
    if (is_narrow_float) check_float_width(schema, column, get_numeric_value(value), number_type);
    if (!column_schema.is_text) return schema.encode_value(column, value, type, row);
    if (!is_string_category(value) && column_schema.type != ValueType::mixed)
      throw_type_mismatch(schema.make_error_column(column), value, row);
    FormatBuffer buffer;
    encoded.ngram_lists->append_text(format_category(value, buffer));
    return static_cast<double>(encoded.ngram_lists->size() - 1);
  };
  if (column_schema.is_categorical || column_schema.is_text) {
    int32_t* ids = keep_alive(encoded.owners, AlignedBuffer<int32_t>(scan.row_count, -1)).data();
    encode_entries(scan, pool, encode,
                   [&](size_t row, double id) { ids[row] = static_cast<int32_t>(id); });
    encoded.values = Column::from_category_ids(ids);
  } else {
    double* numbers =
        keep_alive(encoded.owners, AlignedBuffer<double>(scan.row_count, std::nan(""))).data();
    encode_entries(scan, pool, encode, [&](size_t row, double value) { numbers[row] = value; });
    encoded.values = Column::from_values(numbers);
  }
  return encoded;
}

}  // namespace gbdt
