#include "python/predictor.hpp"

#include <pybind11/stl.h>

#include "data/float_width.hpp"
#include "python/bindings.hpp"
#include "python/input.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt::python {
namespace {

struct NumpyTypes {
  PyObject* ndarray_type = py::module_::import("numpy").attr("ndarray").ptr();
  int float32_number = py::dtype::num_of<float>();
  int float64_number = py::dtype::num_of<double>();
};

const NumpyTypes& get_numpy_types() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<NumpyTypes> stored;
  return stored.call_once_and_store_result([] { return NumpyTypes(); }).get_stored();
}

// Calls select_engine for each ensemble. A null `source` stands for a single row.
std::vector<EngineKind> select_engines(const PythonPredictor& predictor, const PythonInput* source,
                                       size_t expected_row_count) {
  InputType input_type{.kind = InputKind::single_row};
  if (source != nullptr) {
    ThreadPool pool(1);
    input_type = get_input_type(apply_schema(predictor.model().schema, source->input, pool));
  }
  std::vector<EngineKind> kinds;
  for (const EngineCache& cache : predictor.engine_caches())
    kinds.push_back(select_engine(cache.make_analysis(), input_type, expected_row_count));
  return kinds;
}

std::vector<EngineKind> get_compiled_engines(const PythonPredictor& predictor) {
  std::vector<EngineKind> kinds;
  for (const EngineCache& cache : predictor.engine_caches())
    std::ranges::copy(cache.get_compiled_engines(), std::back_inserter(kinds));
  return kinds;
}

std::unique_ptr<PythonPredictor> copy_with_engine(const PythonPredictor& predictor,
                                                  EngineKind kind) {
  return std::make_unique<PythonPredictor>(predictor.model(), kind);
}

}  // namespace

py::object PythonPredictor::predict_row(py::handle table, OutputKind output_kind) {
  if (!load_row(table)) return py::none();
  const std::span<const double> predictions = row_predictor_->predict(output_kind);
  using Shape = std::vector<py::ssize_t>;
  py::array_t<double> result(predictions.size() > 1 ? Shape{1, std::ssize(predictions)} : Shape{1});
  std::ranges::copy(predictions, result.mutable_data());
  return result;
}

void PythonPredictor::compile_engines(std::optional<int64_t> n_jobs) {
  {
    const py::gil_scoped_release released;
    ThreadPool pool(resolve_thread_count(n_jobs.value_or(0)), make_signal_callback());
    compile(pool);
  }
  get_numpy_types();
  if (!row_predictor_) initialize_row_predictor();
}

void PythonPredictor::initialize_row_predictor() {
  std::vector<py::object> names;
  for (size_t c = 0; model().schema.has_column_names && c < model().column_count(); ++c)
    names.push_back(convert_to_python(model().schema.columns[c].name));
  column_names_ = std::move(names);
  row_predictor_ = std::make_unique<RowPredictor>(*this);
}

bool PythonPredictor::load_row(py::handle table) {
  PyObject* object = table.ptr();
  const bool is_array = py::type::handle_of(table).ptr() == get_numpy_types().ndarray_type;
  const bool is_record = PyDict_CheckExact(object) && model().schema.has_column_names;
  const bool is_list = PyList_CheckExact(object) && PyList_GET_SIZE(object) == 1;
  const bool is_row_array = is_array && py::reinterpret_borrow<py::array>(table).size() ==
                                            std::ssize(model().schema.columns);
  if (!is_record && !is_list && !is_row_array) return false;
  if (!row_predictor_) initialize_row_predictor();
  if (is_array) return load_array_row(py::reinterpret_borrow<py::array>(table));
  if (is_list) {
    object = PyList_GET_ITEM(object, 0);
    if (PyDict_CheckExact(object)) return load_row(object);
    if (!PyList_CheckExact(object) || PyList_GET_SIZE(object) != std::ssize(model().schema.columns))
      return false;
  }
  for (size_t c = 0; c < model().column_count(); ++c) {
    PyObject* value =
        is_list ? PyList_GET_ITEM(object, c) : PyDict_GetItem(object, column_names_[c].ptr());
    if (value == nullptr || !load_value(c, value)) return false;
  }
  return true;
}

bool PythonPredictor::load_array_row(const py::array& array) {
  const py::dtype dtype = array.dtype();
  if (array.ndim() != 2 || array.shape(0) != 1 || dtype.byteorder() != '=') return false;
  if (dtype.num() == get_numpy_types().float32_number) {
    check_float32_row(model().schema, array.data(), array.strides(1));
    row_predictor_->set_values<float>(array.data(), array.strides(1));
  } else if (dtype.num() == get_numpy_types().float64_number) {
    row_predictor_->set_values<double>(array.data(), array.strides(1));
  } else {
    return false;
  }
  return true;
}

bool PythonPredictor::load_value(size_t column, PyObject* value) {
  const bool is_number = value != Py_None && !PyUnicode_CheckExact(value);
  // The batch path may format a number in a text column as a string.
  if (is_number && model().schema.is_text(column)) return false;
  if (PyFloat_Check(value) || value == Py_None) {
    row_predictor_->set_value(column, value == Py_None ? std::nan("") : PyFloat_AS_DOUBLE(value));
    return true;
  }
  if (PyLong_Check(value)) {
    int overflow = 0;
    row_predictor_->set_value(
        column, CategoryView(int64_t{PyLong_AsLongLongAndOverflow(value, &overflow)}));
    return overflow == 0;
  }
  if (!PyUnicode_CheckExact(value)) return false;
  py::ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value, &size);
  if (text == nullptr) throw py::error_already_set();
  row_predictor_->set_value(column, std::string_view(text, size));
  return true;
}

void bind_engines(py::module_& module, py::class_<PythonPredictor>& predictor_class) {
  py::enum_<EngineKind>(module, "EngineKind")
      .value("reference", EngineKind::reference)
      .value("binned", EngineKind::binned)
      .value("integer_key", EngineKind::integer_key)
      .value("simd_row", EngineKind::simd_row)
      .value("bitmask", EngineKind::bitmask);
  predictor_class.def("compile", &PythonPredictor::compile_engines, "n_jobs"_a)
      .def("copy_with_engine", copy_with_engine, "kind"_a)
      .def("select_engines", select_engines, "source"_a, "row_count"_a)
      .def("get_compiled_engines", get_compiled_engines);
}

}  // namespace gbdt::python
