// Formats arrays as text for the exporters. Python's own formatting is ten times slower.
#include <charconv>

#include "python/arrays.hpp"
#include "python/bindings.hpp"

namespace gbdt::python {
namespace {

template <class T>
using ContiguousArray = py::array_t<T, py::array::c_style>;

// Each float has the fewest digits that identify it. XGBoost's JSON parser, which reads the float32
// values, requires an exponent or a decimal point, and spells infinity as JavaScript does.
template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> buffer{};
  char* const buffer_end = buffer.data() + buffer.size();
  if constexpr (std::is_same_v<T, float>) {
    if (std::isinf(value)) {
      text += value < 0 ? "-Infinity" : "Infinity";
      return;
    }
    text.append(buffer.data(),
                std::to_chars(buffer.data(), buffer_end, value, std::chars_format::scientific).ptr);
  } else {
    text.append(buffer.data(), std::to_chars(buffer.data(), buffer_end, value).ptr);
  }
}

// Returns a string for each range of `values` between consecutive `boundaries`.
template <class T>
py::list format_ranges(const py::array& values, std::span<const int64_t> boundaries,
                       char separator) {
  const std::span<const T> numbers = view_contiguous<T>(values, values.size());
  py::list lists;
  std::string text;
  for (size_t range = 0; range + 1 < boundaries.size(); ++range) {
    const int64_t begin = boundaries[range];
    const int64_t end = boundaries[range + 1];
    if (begin < 0 || begin > end || end > std::ssize(numbers))
      throw_input_error("boundaries must be ascending indices of values");
    text.clear();
    for (int64_t index = begin; index < end; ++index) {
      if (index > begin) text += separator;
      append_number(text, numbers[index]);
    }
    lists.append(py::str(text));
  }
  return lists;
}

py::list format_number_lists(const py::array& values, const py::array& boundaries, char separator) {
  const std::span<const int64_t> indices = view_contiguous<int64_t>(boundaries, boundaries.size());
  if (py::isinstance<ContiguousArray<float>>(values))
    return format_ranges<float>(values, indices, separator);
  if (py::isinstance<ContiguousArray<double>>(values))
    return format_ranges<double>(values, indices, separator);
  return format_ranges<int64_t>(values, indices, separator);
}

}  // namespace

void bind_number_lists(py::module_& module) {
  module.def("format_number_lists", format_number_lists, "values"_a, "boundaries"_a, "separator"_a);
}

}  // namespace gbdt::python
