// Each function registers one part of the extension module gbdt._core.
#pragma once

#include <pybind11/pybind11.h>

namespace gbdt::python {

using pybind11::literals::operator""_a;

void bind_data(pybind11::module_& module);
void bind_devices(pybind11::module_& module);
void bind_files(pybind11::module_& module);
void bind_forests(pybind11::module_& module);
void bind_explanations(pybind11::module_& module);
void bind_graph_builder(pybind11::module_& module);
void bind_loss_registry(pybind11::module_& module);
void bind_model(pybind11::module_& module);
void bind_number_lists(pybind11::module_& module);
void bind_objective(pybind11::module_& module);
void bind_parameters(pybind11::module_& module);
void bind_training(pybind11::module_& module);
void bind_training_rules(pybind11::module_& module);

}  // namespace gbdt::python
