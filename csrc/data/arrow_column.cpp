// Reads one column, by the format strings and buffer layouts of the Arrow specification.
#include <algorithm>
#include <charconv>
#include <ranges>

#include "data/arrow.hpp"
#include "data/arrow_values.hpp"
#include "data/string_formats.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Returns the NumberType and byte size of a primitive numeric `format`, or nullopt for any other.
std::optional<std::pair<NumberType, size_t>> parse_numeric_format(std::string_view format) {
  constexpr std::string_view kFormatCodes = "cCsSefiIlLg";  // in the order of NumberType
  constexpr std::array<size_t, kFormatCodes.size()> kSizes{1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 8};
  const size_t index = format.size() == 1 ? kFormatCodes.find(format[0]) : std::string_view::npos;
  if (index == std::string_view::npos) return std::nullopt;
  return std::pair(static_cast<NumberType>(index), kSizes[index]);
}

template <class Offset>
std::string_view read_offset_string(const ArrowArray& array, size_t index) {
  const auto begin = read_element<Offset>(array.buffers[1], index);
  const auto end = read_element<Offset>(array.buffers[1], index + 1);
  if (begin == end) return "";  // the data buffer may be null
  return {static_cast<const char*>(array.buffers[2]) + begin, static_cast<size_t>(end - begin)};
}

// A string view is a length followed by up to 12 inline bytes, or by a prefix, a buffer index and
// an offset.
std::string_view read_view_string(const ArrowArray& array, size_t index) {
  const auto [length, prefix, buffer, offset] =
      read_element<std::array<uint32_t, 4>>(array.buffers[1], index);
  if (length <= 12) return {static_cast<const char*>(array.buffers[1]) + 16 * index + 4, length};
  return {static_cast<const char*>(array.buffers[2 + buffer]) + offset, length};
}

size_t count_chunk_rows(std::span<const ArrowChunk> chunks) {
  size_t row_count = 0;
  for (const ArrowChunk& chunk : chunks) row_count += chunk.rows.size();
  return row_count;
}

// Calls visit(row, array, index), where `row` counts over all chunks and `index` within `array`.
template <class Visitor>
void for_each_chunk_row(std::span<const ArrowChunk> chunks, const Visitor& visit) {
  size_t row = 0;
  for (const auto& [array, rows] : chunks) {
    for (size_t index = rows.begin; index < rows.end; ++index) visit(row++, *array, index);
  }
}

ArrowChunk slice_array(const ArrowArray* array, size_t begin, size_t end) {
  return {array, {array->offset + begin, array->offset + end}};
}

bool is_same_array(const ArrowArray* left, const ArrowArray* right) {
  return left->length == right->length && left->offset == right->offset &&
         std::ranges::equal(std::span(left->buffers, left->n_buffers),
                            std::span(right->buffers, right->n_buffers)) &&
         std::ranges::equal(std::span(left->children, left->n_children),
                            std::span(right->children, right->n_children), is_same_array);
}

// `kind` is the second character of a temporal format string.
ValueType get_temporal_type(char kind) {
  if (kind == 'd' || kind == 's') return ValueType::timestamp;
  return kind == 't' ? ValueType::time_of_day : ValueType::duration;
}

// `unit` is the third character of a temporal format string. Days are converted to seconds.
int64_t get_ticks_per_second(char unit) {
  switch (unit) {
    case 'm':
      return 1'000;
    case 'u':
      return 1'000'000;
    case 'n':
      return 1'000'000'000;
    default:
      return 1;
  }
}

class ArrowColumnReader {
 public:
  ArrowColumnReader(std::string_view name, std::span<const ArrowChunk> chunks, SharedOwners& owners,
                    const uint8_t* parent_missing)
      : chunks_(chunks), owners_(owners), row_count_(count_chunk_rows(chunks)) {
    column_.name = name;
    column_.missing_mask = parent_missing;
  }

  InputColumn read(const ArrowSchema& type) {
    const std::string_view format = type.format;
    if (format == "n") {
      set_dictionary(column_, AlignedBuffer<int32_t>(row_count_, -1), {}, owners_);
    } else if (format == "+r") {
      read_runs(type);
    } else {
      read_nullable(type, format, find_metadata(type, "ARROW:extension:name"));
    }
    return column_;
  }

 private:
  void read_nullable(const ArrowSchema& type, std::string_view format, std::string_view extension) {
    const bool is_interval = format == "+s" && extension == "pandas.interval";
    if (format.starts_with('+') && !is_interval) throw_unsupported_type("lists or structs", format);
    column_.missing_mask = read_arrow_nulls(chunks_, owners_, column_.missing_mask);
    if (is_interval) {
      read_intervals(type);
    } else if (const auto number = parse_numeric_format(format)) {
      read_numbers(number->first, number->second);
      if (type.dictionary != nullptr) read_dictionaries(type);
      if (extension == "pandas.period") {
        column_.type = ValueType::timestamp;
        column_.period_frequency = find_extension_parameter(type, "freq");
      }
    } else if (format == "b") {
      convert_values<uint8_t>(NumberType::u8,
                              [](auto& array, size_t i) { return read_bit(array.buffers[1], i); });
    } else if (format == "u" || format == "z") {
      read_strings(read_offset_string<int32_t>);
    } else if (format == "U" || format == "Z") {
      read_strings(read_offset_string<int64_t>);
    } else if (format == "vu" || format == "vz") {
      read_strings(read_view_string);
    } else if (format.starts_with("w:")) {
      read_fixed_size_binary(format, extension == "arrow.uuid" && format == "w:16");
    } else if (format == "_pli128") {  // Polars' non-standard 128-bit integers
      read_decimals("d:38,0");
    } else if (format.starts_with("d:")) {
      read_decimals(format);
    } else if (format.size() >= 3 && format[0] == 't') {
      read_temporal_values(format);
    } else {
      throw_unsupported_type("values", format);
    }
  }

  [[noreturn]] void throw_unsupported_type(std::string_view contents,
                                           std::string_view format) const {
    throw_input_error("column '", column_.name, "' contains ", contents, " of Arrow type '", format,
                      "': a value must be a number, a string, a date or a time");
  }

  bool is_null(size_t row) const {
    return column_.missing_mask != nullptr && column_.missing_mask[row] != 0;
  }

  void read_numbers(NumberType type, size_t byte_size) {
    const auto get_chunk_data = [&](const ArrowChunk& chunk) {
      return static_cast<const std::byte*>(chunk.array->buffers[1]) + chunk.rows.begin * byte_size;
    };
    column_.values = {nullptr, static_cast<ptrdiff_t>(byte_size), type};
    if (chunks_.size() == 1) {
      column_.values.data = get_chunk_data(chunks_[0]);
      return;
    }
    std::byte* destination =
        keep_alive(owners_, AlignedBuffer<std::byte>(row_count_ * byte_size)).data();
    column_.values.data = destination;
    for (const ArrowChunk& chunk : chunks_) {
      destination = std::copy_n(get_chunk_data(chunk), chunk.rows.size() * byte_size, destination);
    }
  }

  // Returns an array of read_value(array, index) for each row, with T{} for null rows.
  template <class T, class Reader>
  const T* read_values(const Reader& read_value) {
    T* values = keep_alive(owners_, AlignedBuffer<T>(row_count_)).data();
    for_each_chunk_row(chunks_, [&](size_t row, const ArrowArray& array, size_t index) {
      values[row] = is_null(row) ? T{} : read_value(array, index);
    });
    return values;
  }

  template <class T, class Reader>
  void convert_values(NumberType type, const Reader& read_value) {
    column_.values = {read_values<T>(read_value), sizeof(T), type};
  }

  template <class Reader>
  void read_strings(const Reader& read_string) {
    column_.strings = read_values<std::string_view>(read_string);
    column_.is_categorical = true;
  }

  void read_fixed_size_binary(std::string_view format, bool is_uuid) {
    size_t byte_size = 0;
    std::from_chars(format.data() + 2, format.data() + format.size(), byte_size);
    auto* next_uuid =
        keep_alive(owners_, AlignedBuffer<std::array<char, 36>>(is_uuid ? row_count_ : 0)).data();
    read_strings([&](const ArrowArray& array, size_t index) -> std::string_view {
      const std::string_view bytes(static_cast<const char*>(array.buffers[1]) + index * byte_size,
                                   byte_size);
      if (!is_uuid) return bytes;
      std::array<char, 36>& uuid = *next_uuid++;
      uuid = format_uuid(bytes);
      return {uuid.data(), uuid.size()};
    });
  }

  // Each chunk may have a different dictionary, so the dictionaries are concatenated.
  void read_dictionaries(const ArrowSchema& type) {
    Dictionary concatenated;
    AlignedBuffer<int32_t> indices(row_count_);
    const ArrowArray* previous_dictionary = nullptr;
    size_t row = 0;
    size_t dictionary_offset = 0;
    for (const ArrowChunk& chunk : chunks_) {
      const ArrowArray* dictionary = chunk.array->dictionary;
      if (previous_dictionary == nullptr || !is_same_array(dictionary, previous_dictionary)) {
        dictionary_offset = concatenated.size();
        append_categories(*type.dictionary, *dictionary, concatenated);
      }
      previous_dictionary = dictionary;
      Block<int64_t> chunk_indices;
      for_each_block({row, row + chunk.rows.size()}, [&](IndexRange block) {
        column_.values.read(block, chunk_indices.data());
        for (size_t i = 0; i < block.size(); ++i)
          indices[block.begin + i] = dictionary_offset + chunk_indices[i];
      });
      row += chunk.rows.size();
    }
    set_dictionary(column_, std::move(indices), std::move(concatenated), owners_);
    column_.has_categorical_type = true;
    column_.is_ordered = (type.flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0;
  }

  void append_categories(const ArrowSchema& type, const ArrowArray& array, Dictionary& categories) {
    if (array.length == 0) return;
    const ArrowChunk chunk = slice_array(&array, 0, array.length);
    SharedOwners owners;
    const InputColumn entries = read_arrow_column(type, column_.name, {&chunk, 1}, owners);
    column_.type = entries.type;
    column_.time_zone = entries.time_zone;
    column_.period_frequency = entries.period_frequency;
    if (entries.strings != nullptr) {
      for (const std::string_view text : std::span(entries.strings, array.length))
        categories.push_back(text.data() != nullptr ? std::optional(copy_category(text))
                                                    : std::nullopt);
    } else {
      const FactorizedColumn factorized = factorize_column(entries, array.length);
      for (const int32_t index : factorized.indices.span()) {
        const auto value = index >= 0 ? factorized.values[index] : std::nullopt;
        categories.push_back(value ? std::optional(copy_category(*value)) : std::nullopt);
      }
    }
    categories.emplace_back();  // the separator: see InputColumn::is_ordered
  }

  // pandas' extension type: a struct of the two bounds.
  void read_intervals(const ArrowSchema& type) {
    const std::string_view closed = find_extension_parameter(type, "closed");
    const std::array brackets{closed == "left" || closed == "both" ? '[' : '(',
                              closed == "right" || closed == "both" ? ']' : ')'};
    const auto read_bounds = [&](size_t child_index) {
      const InputColumn bounds =
          read_arrow_child(type, child_index, chunks_, owners_, column_.missing_mask);
      if (bounds.is_categorical || bounds.type == ValueType::duration)
        throw_unsupported_type("intervals", type.children[child_index]->format);
      return convert_to_numbers(bounds, row_count_, owners_);
    };
    const Column left = read_bounds(0);
    const Column right = read_bounds(1);
    Dictionary intervals(row_count_);
    AlignedBuffer<int32_t> indices(row_count_);
    for (size_t row = 0; row < row_count_; ++row) {
      FormatBuffer buffer;
      indices[row] = static_cast<int32_t>(row);
      if (std::isnan(left[row])) continue;
      intervals[row] =
          copy_category(format_interval(left[row], right[row], {brackets.data(), 2}, buffer));
    }
    set_dictionary(column_, std::move(indices), std::move(intervals), owners_);
    column_.type = ValueType::interval;
  }

  // Run-end encoding: the children are the end of each run, and its value.
  void read_runs(const ArrowSchema& type) {
    std::vector<ArrowChunk> value_chunks;
    std::vector<size_t> run_by_row;
    size_t run_count = 0;
    for (const auto& [array, rows] : chunks_) {
      const ArrowChunk all_ends = slice_array(array->children[0], 0, array->children[0]->length);
      const Column ends = read_arrow_column(*type.children[0], "", {&all_ends, 1}, owners_).values;
      const auto runs = std::views::iota(size_t{0}, all_ends.rows.size());
      const size_t first_run = std::ranges::upper_bound(runs, static_cast<double>(rows.begin), {},
                                                        [&](size_t run) { return ends[run]; }) -
                               runs.begin();
      size_t run = first_run;
      for (size_t row = rows.begin; row < rows.end; ++run, ++run_count) {
        if (run == runs.size())
          throw_input_error("column '", column_.name,
                            "' has more rows than its run-end encoding covers");
        const size_t end = std::clamp(static_cast<size_t>(ends[run]), row, rows.end);
        run_by_row.insert(run_by_row.end(), end - row, run_count);
        row = end;
      }
      value_chunks.push_back(slice_array(array->children[1], first_run, run));
    }
    expand_runs(read_arrow_column(*type.children[1], column_.name, value_chunks, owners_),
                run_by_row);
  }

  void expand_runs(InputColumn runs, std::span<const size_t> run_by_row) {
    uint8_t* missing = keep_alive(owners_, AlignedBuffer<uint8_t>(row_count_)).data();
    const size_t byte_size = runs.strings != nullptr ? 0 : runs.values.stride;
    std::byte* values =
        keep_alive(owners_, AlignedBuffer<std::byte>(row_count_ * byte_size)).data();
    auto* strings =
        keep_alive(owners_, AlignedBuffer<std::string_view>(byte_size == 0 ? row_count_ : 0))
            .data();
    for (size_t row = 0; row < row_count_; ++row) {
      const size_t run = run_by_row[row];
      missing[row] =
          is_null(row) || (runs.missing_mask != nullptr && runs.missing_mask[run] != 0) ? 1 : 0;
      if (runs.strings != nullptr) {
        strings[row] = missing[row] != 0 ? std::string_view() : runs.strings[run];
      } else {
        std::copy_n(static_cast<const std::byte*>(runs.values.data) + run * byte_size, byte_size,
                    values + row * byte_size);
      }
    }
    column_ = std::move(runs);
    column_.missing_mask = missing;
    column_.values.data = values;
    if (column_.strings != nullptr) column_.strings = strings;
  }

  // `format` is "d:precision,scale", optionally followed by ",bit_width".
  void read_decimals(std::string_view format) {
    std::array parameters{0, 0, 128};
    const char* end = format.data() + format.size();
    const char* cursor = format.data() + 1;
    for (size_t i = 0; i < parameters.size() && cursor < end; ++i)
      cursor = std::from_chars(cursor + 1, end, parameters[i]).ptr;
    const int scale = parameters[1];
    const int bit_width = parameters[2];
    if (bit_width != 32 && bit_width != 64 && bit_width != 128 && bit_width != 256)
      throw_unsupported_type("values", format);
    convert_values<double>(NumberType::f64, [&](const ArrowArray& array, size_t index) {
      return read_decimal(array.buffers[1], index, bit_width, scale);
    });
  }

  // The second character of `format` is d for dates, t for times of day, s for timestamps, D for
  // durations and i for calendar intervals. The third is the unit.
  void read_temporal_values(std::string_view format) {
    constexpr int64_t kSecondsPerDay = 86400;
    const char kind = format[1];
    const char unit = format[2];
    column_.type = get_temporal_type(kind);
    if (kind == 'i') {
      convert_values<double>(NumberType::f64, [&](const ArrowArray& array, size_t index) {
        return read_calendar_interval(array.buffers[1], index, unit);
      });
      return;
    }
    if (kind == 's' && format.size() > 4) column_.time_zone = format.substr(4);
    column_.ticks_per_second = get_ticks_per_second(unit);
    const bool is_32_bit = unit == 'D' || (kind == 't' && column_.ticks_per_second <= 1'000);
    convert_values<int64_t>(NumberType::i64, [&](const ArrowArray& array, size_t index) {
      if (!is_32_bit) return read_element<int64_t>(array.buffers[1], index);
      return read_element<int32_t>(array.buffers[1], index) * (unit == 'D' ? kSecondsPerDay : 1);
    });
  }

  std::span<const ArrowChunk> chunks_;
  SharedOwners& owners_;
  size_t row_count_;
  InputColumn column_;
};

}  // namespace

const uint8_t* read_arrow_nulls(std::span<const ArrowChunk> chunks, SharedOwners& owners,
                                const uint8_t* parent_missing) {
  const auto has_nulls = [](const ArrowArray& array) {
    return array.null_count != 0 && array.buffers[0] != nullptr;
  };
  if (std::ranges::none_of(chunks,
                           [&](const ArrowChunk& chunk) { return has_nulls(*chunk.array); }))
    return parent_missing;
  uint8_t* missing = keep_alive(owners, AlignedBuffer<uint8_t>(count_chunk_rows(chunks))).data();
  for_each_chunk_row(chunks, [&](size_t row, const ArrowArray& array, size_t index) {
    const bool is_parent_null = parent_missing != nullptr && parent_missing[row] != 0;
    missing[row] =
        is_parent_null || (has_nulls(array) && !read_bit(array.buffers[0], index)) ? 1 : 0;
  });
  return missing;
}

InputColumn read_arrow_column(const ArrowSchema& type, std::string_view name,
                              std::span<const ArrowChunk> chunks, SharedOwners& owners,
                              const uint8_t* parent_missing) {
  return ArrowColumnReader(name, chunks, owners, parent_missing).read(type);
}

InputColumn read_arrow_child(const ArrowSchema& struct_type, size_t child_index,
                             std::span<const ArrowChunk> struct_chunks, SharedOwners& owners,
                             const uint8_t* parent_missing) {
  std::vector<ArrowChunk> chunks;
  for (const auto& [array, rows] : struct_chunks)
    chunks.push_back(slice_array(array->children[child_index], rows.begin, rows.end));
  const ArrowSchema& type = *struct_type.children[child_index];
  return read_arrow_column(type, type.name != nullptr ? type.name : "", chunks, owners,
                           parent_missing);
}

}  // namespace gbdt
