// The registry of losses, so that Python branches on a loss's fields instead of on its name.
#include <pybind11/stl.h>

#include "loss/registry.hpp"
#include "python/bindings.hpp"

namespace gbdt::python {

void bind_loss_registry(pybind11::module_& module) {
  pybind11::enum_<LabelKind>(module, "LabelKind")
      .value("targets", LabelKind::targets)
      .value("single_target", LabelKind::single_target)
      .value("survival", LabelKind::survival)
      .value("interval", LabelKind::interval)
      .value("class_probabilities", LabelKind::class_probabilities);
  pybind11::enum_<PredictionKind>(module, "PredictionKind")
      .value("point_estimate", PredictionKind::point_estimate)
      .value("quantiles", PredictionKind::quantiles)
      .value("mean_and_std", PredictionKind::mean_and_std)
      .value("survival_time", PredictionKind::survival_time)
      .value("relative_score", PredictionKind::relative_score);
  pybind11::class_<LossDescriptor>(module, "LossDescriptor")
      .def_readonly("name", &LossDescriptor::name)
      .def_readonly("task", &LossDescriptor::task)
      .def_readonly("metric_name", &LossDescriptor::metric_name)
      .def_readonly("label_kind", &LossDescriptor::label_kind)
      .def_readonly("prediction_kind", &LossDescriptor::prediction_kind)
      .def_readonly("is_custom", &LossDescriptor::is_custom)
      .def_property_readonly("parameter_name", [](const LossDescriptor& self) {
        return self.parameter ? std::optional(self.parameter->name) : std::nullopt;
      });
  module.def("get_losses", [] {
    const std::span<const LossDescriptor> losses = get_losses();
    return std::vector(losses.begin(), losses.end());
  });
}

}  // namespace gbdt::python
