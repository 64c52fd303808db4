#include "python/parameters.hpp"

#include <pybind11/stl.h>

#include "params/forest_parameters.hpp"
#include "python/bindings.hpp"

namespace gbdt::python {
namespace {

namespace py = pybind11;

// A value of any other type becomes its str(), so that the parameter's validation reports it
// along with the allowed values.
ScalarValue convert_to_scalar_value(const py::handle& value) {
  if (value.is_none()) return {};
  if (py::isinstance<py::bool_>(value)) return value.cast<bool>();
  if (py::isinstance<py::float_>(value)) return value.cast<double>();
  if (py::isinstance<py::int_>(value) && value.attr("bit_length")().cast<int>() < 64)
    return value.cast<int64_t>();
  return std::string(py::str(value));
}

ParameterValue convert_to_parameter_value(const py::handle& value) {
  if (!py::isinstance<py::list>(value))
    return std::visit([](const auto& scalar) { return ParameterValue(scalar); },
                      convert_to_scalar_value(value));
  ListValue list;
  for (const py::handle& item : value) {
    std::vector<ScalarValue>& scalars = list.items.emplace_back();
    if (py::isinstance<py::list>(item)) {
      list.is_nested = true;
      for (const py::handle& nested_item : item)
        scalars.push_back(convert_to_scalar_value(nested_item));
    } else {
      scalars.push_back(convert_to_scalar_value(item));
    }
  }
  return list;
}

// The documentation of a parameter.
struct ParameterDescription {
  std::string name;
  std::string default_value;
  std::string allowed_values;
  std::string description;
};

template <class ParameterStruct>
std::vector<ParameterDescription> describe_parameters() {
  ParameterStruct parameters;
  std::vector<ParameterDescription> descriptions;
  for (const ParameterSpec& spec : parameters.get_specs()) {
    descriptions.push_back({.name = std::string(spec.name),
                            .default_value = format_value(spec.default_value),
                            .allowed_values = spec.describe_allowed_values(),
                            .description = std::string(spec.description)});
  }
  return descriptions;
}

std::vector<ParameterDescription> describe_learner_parameters(std::string_view learner_name) {
  if (learner_name == "forest") return describe_parameters<ForestParameters>();
  if (learner_name == "adaboost") return describe_parameters<AdaBoostParameters>();
  return describe_parameters<BoostingParameters>();
}

}  // namespace

void set_parameters_from_dict(const ParameterSpecs& specs, const py::dict& parameter_dict) {
  for (const auto& [name, value] : parameter_dict)
    set_parameter(specs, name.cast<std::string>(), convert_to_parameter_value(value));
}

void LearningRateOverrides::set_rate(size_t first_round, double rate) const {
  BoostingParameters parameters;
  set_parameter(parameters.get_specs(), "learning_rate", rate);  // checks the range
  (*rates)[first_round] = rate;
}

template <>
BoostingParameters parse_parameters(const py::dict& parameter_dict) {
  BoostingParameters parameters;
  const py::dict spec_values = parameter_dict.attr("copy")();
  const py::object overrides = spec_values.attr("pop")("learning_rate_overrides", py::none());
  if (!overrides.is_none())
    parameters.learning_rate_overrides = overrides.cast<LearningRateOverrides>().rates;
  set_parameters_from_dict(parameters.get_specs(), spec_values);
  return parameters;
}

void bind_parameters(py::module_& module) {
  py::class_<LearningRateOverrides>(module, "LearningRateOverrides")
      .def("set_rate", &LearningRateOverrides::set_rate, "first_round"_a, "rate"_a);
  module.def("make_rate_overrides", [] { return LearningRateOverrides(); });
  py::class_<ParameterDescription>(module, "ParameterDescription")
      .def_readonly("name", &ParameterDescription::name)
      .def_readonly("default_value", &ParameterDescription::default_value)
      .def_readonly("allowed_values", &ParameterDescription::allowed_values)
      .def_readonly("description", &ParameterDescription::description);
  module.def("describe_parameters", describe_learner_parameters, "learner_name"_a);
  module.def(
      "format_unknown_parameter_error",
      [](std::string_view name, const std::vector<std::string>& valid_names) {
        return format_unknown_parameter_error(name, valid_names);
      },
      "name"_a, "valid_names"_a);
}

}  // namespace gbdt::python
