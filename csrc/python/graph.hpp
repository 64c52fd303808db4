// Converts between a Model and its graph: nested Python dictionaries, lists and arrays that have
// the fields of the model file.
#pragma once

#include <pybind11/pybind11.h>

#include "model/model.hpp"

namespace gbdt::python {

pybind11::object convert_to_graph(const Model& model);
pybind11::object convert_to_graph(const std::vector<Node>& nodes);

// Absent keys take their defaults. The result is not validated.
Node convert_to_node(const pybind11::dict& node_dict);

// Absent keys take their defaults. `initial_nodes` precede any nodes of `graph`. Throws InputError
// unless the model is valid.
Model convert_from_graph(const pybind11::dict& graph, std::vector<Node> initial_nodes = {});

}  // namespace gbdt::python
