// GraphBuilder for Python, which passes nodes as dictionaries: see python/graph.hpp.
#include "model/graph_builder.hpp"

#include "python/bindings.hpp"
#include "python/graph.hpp"
#include "python/predictor.hpp"

namespace gbdt::python {
namespace {

using SlotArray = py::array_t<SlotIndex, py::array::c_style | py::array::forcecast>;

// The result is signed, because Python marks an absent slot with -1.
py::array_t<int64_t> copy_to_slot_array(const std::vector<SlotIndex>& slots) {
  return copy_to_array<int64_t>(std::vector<int64_t>(slots.begin(), slots.end()));
}

}  // namespace

void bind_graph_builder(py::module_& module) {
  py::class_<GraphBuilder>(module, "GraphBuilder")
      .def(py::init<size_t>(), "column_count"_a)
      .def(
          "add_node",
          [](GraphBuilder& self, const py::dict& node) {
            return copy_to_slot_array(self.add_node(convert_to_node(node)));
          },
          "node"_a)
      .def(
          "add_model",
          [](GraphBuilder& self, const PythonPredictor& predictor, const SlotArray& column_slots) {
            const std::span slots(column_slots.data(), static_cast<size_t>(column_slots.size()));
            return copy_to_slot_array(self.add_model(predictor.model(), slots));
          },
          "predictor"_a, "column_slots"_a)
      .def(
          "build_predictor",
          [](const GraphBuilder& self, const py::dict& graph) {
            return std::make_unique<PythonPredictor>(convert_from_graph(graph, self.nodes()));
          },
          "graph"_a);
}

}  // namespace gbdt::python
