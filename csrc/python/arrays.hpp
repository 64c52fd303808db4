// Views of NumPy arrays. The caller keeps the arrays alive.
#pragma once

#include <pybind11/numpy.h>

#include <vector>

#include "data/table.hpp"
#include "runtime/error.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt::python {

namespace py = pybind11;

// The columns of a two-dimensional array. A one-dimensional array is one column, and None has none.
std::vector<Column> view_columns(const py::handle& values, size_t row_count);

template <class T>
std::span<const T> view_contiguous(const py::handle& values, size_t size) {
  using Array = py::array_t<T, py::array::c_style>;
  if (!py::isinstance<Array>(values) || py::len(values) != size) {
    throw_input_error("expected a contiguous array of dtype ",
                      std::string(py::str(py::dtype::of<T>())), " and length ", size);
  }
  return {py::reinterpret_borrow<Array>(values).data(), size};
}

template <class T>
py::array_t<T> copy_to_array(std::span<const T> values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

// A callback that acquires the GIL and runs Python's signal handlers, so that KeyboardInterrupt can
// cancel a call that has released the GIL.
ThreadPool::CancellationCallback make_signal_callback();

}  // namespace gbdt::python
