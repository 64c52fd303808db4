#include "python/arrays.hpp"

#include <bit>

#include "runtime/error.hpp"

namespace gbdt::python {
namespace {

NumberType get_number_type(const py::dtype& dtype) {
  using enum NumberType;
  const auto item_size = static_cast<size_t>(dtype.itemsize());
  const size_t index = std::countr_zero(item_size);
  if (dtype.byteorder() != '>' && std::has_single_bit(item_size) && item_size <= 8) {
    if (dtype.kind() == 'i') return std::array{i8, i16, i32, i64}[index];
    if (dtype.kind() == 'u' || dtype.kind() == 'b') return std::array{u8, u16, u32, u64}[index];
    if (dtype.kind() == 'f' && item_size > 1) return std::array{f16, f32, f64}[index - 1];
  }
  throw_input_error("an array of dtype  ", std::string(py::str(dtype)),
                    " cannot be read as numbers");
}

}  // namespace

std::vector<Column> view_columns(const py::handle& values, size_t row_count) {
  if (values.is_none()) return {};
  if (!py::isinstance<py::array>(values) || py::len(values) != row_count)
    throw_input_error("expected a NumPy array with ", row_count, " rows");
  const auto array = py::reinterpret_borrow<py::array>(values);
  if (array.ndim() != 1 && array.ndim() != 2)
    throw_input_error("an array must have one or two dimensions, not ", array.ndim());
  const bool is_one_dimensional = array.ndim() == 1;
  std::vector<Column> columns(
      is_one_dimensional ? 1 : array.shape(1),
      Column{array.data(), array.strides(0), get_number_type(array.dtype())});
  for (py::ssize_t c = 1; c < std::ssize(columns); ++c) {
    columns[c].data = static_cast<const std::byte*>(array.data()) + c * array.strides(1);
  }
  return columns;
}

ThreadPool::CancellationCallback make_signal_callback() {
  return [] {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    py::module_::import("gbdt._runtime.threads").attr("raise_if_cancelled")();
  };
}

}  // namespace gbdt::python
