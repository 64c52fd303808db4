#include <doctest/doctest.h>

#include <cmath>

#include "params/boosting_parameters.hpp"
#include "params/forest_parameters.hpp"
#include "params/parameter_spec.hpp"
#include "runtime/error.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("set_parameter enforces open and closed bounds, and keeps the field after an error") {
  double fraction = 0;
  const ParameterSpecs specs{{"fraction", &fraction, 0.5, kFractionRange, ""}};
  set_parameter(specs, "fraction", int64_t{1});
  CHECK(fraction == 1);
  CHECK_THROWS_WITH(set_parameter(specs, "fraction", 0.0),
                    "fraction must be a number in (0, 1], not 0.0");
  CHECK_THROWS_AS(set_parameter(specs, "fraction", std::nan("")), InputError);
  CHECK_THROWS_AS(set_parameter(specs, "fraction", true), InputError);
  CHECK(fraction == 1);
}

TEST_CASE("every default value is valid for its spec") {
  BoostingParameters boosting;
  ForestParameters forest;
  for (const ParameterSpecs& specs : {boosting.get_specs(), forest.get_specs()}) {
    for (const ParameterSpec& spec : specs)
      CHECK_NOTHROW(set_parameter(specs, spec.name, spec.default_value));
  }
}

TEST_CASE("an unknown parameter's error suggests the valid name") {
  BoostingParameters parameters;
  CHECK_THROWS_WITH(set_parameter(parameters.get_specs(), "num_leaves", kNone),
                    doctest::Contains("use 'max_leaf_nodes'"));
  CHECK_THROWS_WITH(set_parameter(parameters.get_specs(), "lerning_rate", kNone),
                    doctest::Contains("did you mean 'learning_rate'"));
}

}  // namespace
}  // namespace gbdt::testing
