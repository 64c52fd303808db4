// A Predictor with a fast path for single rows of Python values.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "predict/predictor.hpp"
#include "predict/row_predictor.hpp"
#include "python/arrays.hpp"

namespace gbdt::python {

class PythonPredictor : public Predictor {
 public:
  using Predictor::Predictor;

  // Predicts one row of built-in values: an array or a nested list with a single row, or a dict
  // keyed by column name. Returns None for any other `table`, which the caller then predicts as a
  // batch.
  py::object predict_row(py::handle table, OutputKind output_kind);

  // Calls Predictor::compile without the GIL, and prepares the fast path of predict_row.
  void compile_engines(std::optional<int64_t> n_jobs);

 private:
  void initialize_row_predictor();
  // Each returns false if the fast path does not support its argument.
  bool load_row(py::handle table);
  bool load_array_row(const py::array& array);
  bool load_value(size_t column, PyObject* value);

  // All threads use this one RowPredictor, so nothing may release the GIL while it is in use.
  std::unique_ptr<RowPredictor> row_predictor_;
  std::vector<py::object> column_names_;
};

// Binds Predictor.compile, and the functions through which tests force and inspect engines.
void bind_engines(py::module_& module, py::class_<PythonPredictor>& predictor_class);

inline const Model* get_model_or_null(const PythonPredictor* predictor) {
  return predictor != nullptr ? &predictor->model() : nullptr;
}

}  // namespace gbdt::python
