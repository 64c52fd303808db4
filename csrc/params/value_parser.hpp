// Parses parameter values from Python or JSON literals.
#pragma once

#include <string_view>

#include "params/parameter_spec.hpp"

namespace gbdt {

// A single-word string needs no quotes. Throws InputError, naming the parameter, on a syntax error.
ParameterValue parse_parameter_value(std::string_view parameter_name, std::string_view text);

}  // namespace gbdt
