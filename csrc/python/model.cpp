#include <pybind11/stl.h>

#include "model/importance.hpp"
#include "model/rounds.hpp"
#include "model/serialization.hpp"
#include "python/bindings.hpp"
#include "python/graph.hpp"
#include "python/input.hpp"
#include "python/predictor.hpp"

namespace gbdt::python {
namespace {

// Calls body(table, pool) without the GIL.
template <class Body>
void run_with_table(const PythonPredictor& predictor, const PythonInput& source,
                    std::optional<int64_t> n_jobs, const Body& body) {
  const py::gil_scoped_release released;
  ThreadPool pool(predictor.choose_thread_count(source.input.row_count, n_jobs.value_or(0)),
                  make_signal_callback());
  body(apply_schema(predictor.model().schema, source.input, pool), pool);
}

py::array_t<double> run_prediction(const PythonPredictor& predictor, const PythonInput& source,
                                   const PredictionRequest& request,
                                   std::optional<int64_t> n_jobs) {
  py::array_t<double> result(
      {source.input.row_count, predictor.get_output_count(request.output_kind)});
  double* output_data = result.mutable_data();
  run_with_table(predictor, source, n_jobs, [&](const TableView& table, ThreadPool& pool) {
    predictor.predict(table, request, pool, output_data);
  });
  return result;
}

py::array_t<double> predict(const PythonPredictor& predictor, const PythonInput& source,
                            OutputKind output_kind, const py::object& offsets,
                            std::optional<int64_t> n_jobs,
                            std::optional<std::pair<size_t, size_t>> tree_range,
                            const py::object& initial_sums) {
  PredictionRequest request{.output_kind = output_kind,
                            .offsets = view_columns(offsets, source.input.row_count)};
  if (tree_range) request.tree_range = {tree_range->first, tree_range->second};
  request.initial_sums = view_columns(initial_sums, source.input.row_count);
  return run_prediction(predictor, source, request, n_jobs);
}

py::array_t<double> predict_tree_std(const PythonPredictor& predictor, const PythonInput& source,
                                     std::optional<int64_t> n_jobs) {
  return run_prediction(predictor, source, {.returns_tree_std = true}, n_jobs);
}

py::array_t<int32_t> find_leaves(const PythonPredictor& predictor, const PythonInput& source,
                                 std::optional<int64_t> n_jobs) {
  py::array_t<int32_t> result({source.input.row_count, predictor.tree_count()});
  int32_t* output_data = result.mutable_data();
  run_with_table(predictor, source, n_jobs, [&](const TableView& table, ThreadPool& pool) {
    predictor.find_leaves(table, pool, output_data);
  });
  return result;
}

py::array_t<double> compute_column_importances(const PythonPredictor& predictor, bool uses_gain) {
  const std::vector<double> slot_importances = compute_slot_importances(
      predictor.model(),
      uses_gain ? [](double gain) { return gain; } : +[](double) { return 1.0; });
  return copy_to_array(std::span(slot_importances).first(predictor.model().column_count()));
}

// A column of a temporal or a categorical type.
struct TypedColumn {
  size_t index;
  py::object name;  // None if the table has no column names
  bool is_temporal;
};

std::vector<TypedColumn> find_typed_columns(const PythonInput& source) {
  std::vector<TypedColumn> typed_columns;
  for (size_t index = 0; index < source.input.columns.size(); ++index) {
    const InputColumn& column = source.input.columns[index];
    if (!is_temporal(column.type) && !column.has_categorical_type) continue;
    const py::object name =
        source.input.has_column_names ? convert_to_python(column.name) : py::none();
    typed_columns.push_back(
        {.index = index, .name = name, .is_temporal = is_temporal(column.type)});
  }
  return typed_columns;
}

std::unique_ptr<PythonPredictor> load_predictor(const py::bytes& bytes) {
  const std::string_view view = bytes;
  const py::gil_scoped_release released;
  return std::make_unique<PythonPredictor>(deserialize_model(view));
}

std::unique_ptr<PythonPredictor> slice_predictor(const PythonPredictor& predictor, size_t begin,
                                                 size_t end, size_t step) {
  const py::gil_scoped_release released;
  return std::make_unique<PythonPredictor>(
      slice_rounds(predictor.model(), {.begin = begin, .end = end, .step = step}));
}

}  // namespace

void bind_model(py::module_& module) {
  py::enum_<OutputKind>(module, "OutputKind")
      .value("tree_sums", OutputKind::tree_sums)
      .value("raw_scores", OutputKind::raw_scores)
      .value("predictions", OutputKind::predictions);
  py::class_<PythonPredictor> predictor_class(module, "Predictor");
  bind_engines(module, predictor_class);
  predictor_class.def(py::init(&load_predictor), "data"_a)
      .def(py::init([](const py::dict& graph) {
             return std::make_unique<PythonPredictor>(convert_from_graph(graph));
           }),
           "data"_a)
      .def("to_bytes",
           [](const PythonPredictor& self) { return py::bytes(serialize_model(self.model())); })
      .def("to_graph", [](const PythonPredictor& self) { return convert_to_graph(self.model()); })
      .def("get_nodes",
           [](const PythonPredictor& self) { return convert_to_graph(self.model().nodes); })
      .def("get_graph_outline",
           [](const PythonPredictor& self) {
             const Model& model = self.model();
             return convert_to_graph(Model{.schema = {},
                                           .nodes = {model.link()},
                                           .classes = model.classes,
                                           .metadata = model.metadata});
           })
      .def_property_readonly(
          "schema",
          [](const PythonPredictor& self) -> const Schema& { return self.model().schema; })
      .def_property_readonly("tree_count", &PythonPredictor::tree_count)
      .def("get_round_count",
           [](const PythonPredictor& self) { return get_round_count(self.model()); })
      .def("slice_rounds", slice_predictor, "begin"_a, "end"_a, "step"_a)
      .def("get_source_columns",
           [](const PythonPredictor& self) { return self.model().get_source_columns(); })
      .def("compute_importances", compute_column_importances, py::kw_only(), "uses_gain"_a)
      .def("predict", predict, "source"_a, "output_kind"_a, py::kw_only(), "offsets"_a = py::none(),
           "n_jobs"_a = py::none(), "tree_range"_a = py::none(), "initial_sums"_a = py::none())
      .def("predict_tree_std", predict_tree_std, "source"_a, "n_jobs"_a)
      .def("predict_row", &PythonPredictor::predict_row, "table"_a, "output_kind"_a, py::pos_only())
      .def("find_leaves", find_leaves, "source"_a, "n_jobs"_a);
  py::class_<TypedColumn>(module, "TypedColumn")
      .def_readonly("index", &TypedColumn::index)
      .def_readonly("name", &TypedColumn::name)
      .def_readonly("is_temporal", &TypedColumn::is_temporal);
  module.def("find_typed_columns", find_typed_columns, "source"_a);
}

}  // namespace gbdt::python
