#include "data/input_table.hpp"

#include <bit>

#include "data/dictionary_encoder.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

bool is_masked(const InputColumn& column, size_t row) {
  return column.missing_mask != nullptr && column.missing_mask[row] != 0;
}

std::optional<CategoryView> make_optional_view(const std::optional<Category>& category) {
  if (!category) return std::nullopt;
  return make_category_view(*category);
}

FactorizedColumn factorize_dictionary_column(const InputColumn& column, size_t row_count) {
  FactorizedColumn factorized{AlignedBuffer<int32_t>(row_count), {}};
  factorized.values.reserve(column.dictionary->size());
  for (const std::optional<Category>& category : *column.dictionary)
    factorized.values.push_back(make_optional_view(category));
  for_each_value<int64_t>(column.values, row_count, [&](size_t row, int64_t index) {
    const bool is_missing = index < 0 || is_masked(column, row);
    if (!is_missing && index >= std::ssize(factorized.values)) {
      throw_input_error("column '", column.name, "' has a category index in row ", ErrorRow{row},
                        " that is out of range");
    }
    factorized.indices[row] = is_missing ? -1 : static_cast<int32_t>(index);
  });
  return factorized;
}

FactorizedColumn factorize_strings(const std::string_view* strings, size_t row_count,
                                   ThreadPool* pool) {
  FactorizedColumn factorized{AlignedBuffer<int32_t>(row_count), {}};
  DictionaryEncoder<std::string_view> encoder;
  for (size_t row = 0; row < row_count; ++row) {
    if (pool != nullptr) poll_cancellation(*pool, row);
    factorized.indices[row] = strings[row].data() != nullptr ? encoder(strings[row]) : -1;
  }
  factorized.values.assign(encoder.keys().begin(), encoder.keys().end());
  return factorized;
}

template <class T, class Converter>
FactorizedColumn factorize_numbers(const InputColumn& column, size_t row_count, ThreadPool* pool,
                                   const Converter& convert_to_category) {
  FactorizedColumn factorized{AlignedBuffer<int32_t>(row_count), {}};
  DictionaryEncoder<uint64_t> encoder;
  for_each_value<T>(column.values, row_count, [&](size_t row, T value) {
    if (pool != nullptr) poll_cancellation(*pool, row);
    factorized.indices[row] = is_masked(column, row) ? -1 : encoder(std::bit_cast<uint64_t>(value));
  });
  factorized.values.reserve(encoder.keys().size());
  for (const uint64_t bits : encoder.keys())
    factorized.values.push_back(make_optional_view(convert_to_category(std::bit_cast<T>(bits))));
  return factorized;
}

}  // namespace

double convert_to_seconds(int64_t ticks, int64_t ticks_per_second) {
  const int64_t integer_seconds = ticks / ticks_per_second;
  return static_cast<double>(integer_seconds) +
         static_cast<double>(ticks % ticks_per_second) / static_cast<double>(ticks_per_second);
}

void throw_type_mismatch(const ErrorColumn& error_column, const CategoryView& value, size_t row) {
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    throw_input_error(error_column, " contained numbers in training, but has the string '", *text,
                      "' in row ", ErrorRow{row});
  }
  throw_input_error(error_column, " contained strings in training, but has a number in row ",
                    ErrorRow{row});
}

FactorizedColumn factorize_column(const InputColumn& column, size_t row_count, ThreadPool* pool) {
  if (column.strings != nullptr) return factorize_strings(column.strings, row_count, pool);
  if (column.dictionary) return factorize_dictionary_column(column, row_count);
  if (!column.values.is_integer()) {
    return factorize_numbers<double>(column, row_count, pool,
                                     [](double value) { return make_category(value); });
  }
  const auto convert_integer = [&](int64_t value) -> std::optional<Category> {
    if (column.ticks_per_second != 0)
      return make_category(convert_to_seconds(value, column.ticks_per_second));
    if (column.values.type == NumberType::u64) return make_category(static_cast<uint64_t>(value));
    return value;
  };
  return factorize_numbers<int64_t>(column, row_count, pool, convert_integer);
}

void set_dictionary(InputColumn& column, AlignedBuffer<int32_t> indices, Dictionary dictionary,
                    SharedOwners& owners) {
  column.values = Column::from_category_ids(keep_alive(owners, std::move(indices)).data());
  column.dictionary = std::make_shared<Dictionary>(std::move(dictionary));
  column.is_categorical = true;
}

Column convert_to_numbers(const InputColumn& column, size_t row_count, SharedOwners& owners) {
  if (column.missing_mask == nullptr && column.ticks_per_second == 0) return column.values;
  double* numbers = keep_alive(owners, AlignedBuffer<double>(row_count)).data();
  if (column.ticks_per_second != 0) {
    for_each_value<int64_t>(column.values, row_count, [&](size_t row, int64_t ticks) {
      numbers[row] = convert_to_seconds(ticks, column.ticks_per_second);
    });
  } else {
    column.values.read({0, row_count}, numbers);
  }
  for (size_t row = 0; row < row_count; ++row) {
    if (is_masked(column, row)) numbers[row] = std::numeric_limits<double>::quiet_NaN();
  }
  return Column::from_values(numbers);
}

}  // namespace gbdt
