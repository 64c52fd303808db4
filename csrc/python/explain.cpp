#include <pybind11/stl.h>

#include "explain/shap.hpp"
#include "python/bindings.hpp"
#include "python/input.hpp"
#include "python/predictor.hpp"
#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt::python {
namespace {

// Returns null if `source` is null.
std::unique_ptr<TableView> make_table_view(const PythonInput* source, const Model& model,
                                           ThreadPool& pool) {
  if (source == nullptr) return nullptr;
  return std::make_unique<TableView>(apply_schema(model.schema, source->input, pool));
}

py::array_t<double> compute_shap_array(const PythonPredictor& predictor, const PythonInput& source,
                                       const PythonInput* background, bool computes_interactions,
                                       std::optional<int64_t> n_jobs) {
  const Model& model = predictor.model();
  std::vector<size_t> shape{source.input.row_count, model.column_count(),
                            predictor.get_output_count(OutputKind::raw_scores)};
  if (computes_interactions) shape.insert(shape.begin() + 1, model.column_count());
  double byte_count = sizeof(double);
  for (const size_t size : shape) byte_count *= static_cast<double>(size);
  require_memory(byte_count, concat("storing the SHAP values of ", shape[0], " rows"));
  py::array_t<double> result(shape);
  double* output_data = result.mutable_data();
  {
    const py::gil_scoped_release released;
    ThreadPool pool(choose_shap_thread_count(shape[0], n_jobs.value_or(0)), make_signal_callback());
    compute_shap_values(model, *make_table_view(&source, model, pool),
                        make_table_view(background, model, pool).get(), computes_interactions, pool,
                        output_data);
  }
  return result;
}

std::vector<double> compute_base_values(const PythonPredictor& predictor,
                                        const PythonInput* background) {
  const py::gil_scoped_release released;
  ThreadPool pool(1, make_signal_callback());
  return compute_expected_scores(predictor,
                                 make_table_view(background, predictor.model(), pool).get(), pool);
}

}  // namespace

void bind_explanations(py::module_& module) {
  module.def("compute_shap_values", compute_shap_array, "predictor"_a, "source"_a, py::kw_only(),
             "background"_a = py::none(), "interactions"_a = false, "n_jobs"_a = py::none());
  module.def("compute_expected_scores", compute_base_values, "predictor"_a, "background"_a);
}

}  // namespace gbdt::python
