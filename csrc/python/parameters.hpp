// Converts Python dictionaries to the core's parameter structs.
#pragma once

#include <pybind11/pybind11.h>

#include "params/boosting_parameters.hpp"

namespace gbdt::python {

void set_parameters_from_dict(const ParameterSpecs& specs, const pybind11::dict& parameter_dict);

template <class ParameterStruct>
ParameterStruct parse_parameters(const pybind11::dict& parameter_dict) {
  ParameterStruct parameters;
  set_parameters_from_dict(parameters.get_specs(), parameter_dict);
  return parameters;
}

// The learning rates that Python sets between rounds. See BoostingParameters.
struct LearningRateOverrides {
  std::shared_ptr<std::map<size_t, double>> rates = std::make_shared<std::map<size_t, double>>();

  void set_rate(size_t first_round, double rate) const;
};

// Also accepts the key "learning_rate_overrides", with a _core.LearningRateOverrides.
template <>
BoostingParameters parse_parameters(const pybind11::dict& parameter_dict);

}  // namespace gbdt::python
