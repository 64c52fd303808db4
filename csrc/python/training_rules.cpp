// The core's training rules and input checks, for the estimators whose loops are written in Python.
#include "boosting/early_stopping.hpp"
#include "learner/gradient_boosting.hpp"
#include "python/bindings.hpp"
#include "python/parameters.hpp"
#include "python/training_input.hpp"
#include "runtime/system_resources.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt::python {
namespace {

void bind_early_stopping(py::module_& module) {
  py::class_<EarlyStopping>(module, "EarlyStopping")
      .def(py::init(
               [](const py::dict& parameters, const std::string& metric_name, double initial_loss) {
                 return EarlyStopping(
                     get_early_stopping_rounds(parse_parameters<BoostingParameters>(parameters)),
                     {.name = metric_name, .function = {}}, /*round=*/0, initial_loss);
               }),
           "parameters"_a, py::kw_only(), "metric_name"_a, "initial_loss"_a)
      .def_property_readonly("best_round", &EarlyStopping::best_round)
      .def(
          "should_stop",
          [](EarlyStopping& self, size_t round_number, double loss) {
            return self.should_stop(round_number, loss, /*has_split=*/true);
          },
          "round_number"_a, "loss"_a);
}

void bind_split_rules(py::module_& module) {
  module.def(
      "requests_holdout",
      [](const py::dict& parameters) {
        return requests_holdout(parse_parameters<BoostingParameters>(parameters));
      },
      "parameters"_a);
  module.def("get_default_holdout_fraction", get_default_holdout_fraction, "row_count"_a);
  module.def("is_main_split", is_main_split, "training_row_count"_a, "max_training_row_count"_a);
}

void check_python_validation_input(const py::object& python_input,
                                   const py::object& python_validation_input,
                                   const py::dict& parameters) {
  check_validation_input(convert_to_training_input(python_input),
                         convert_to_training_input(python_validation_input),
                         parse_parameters<BoostingParameters>(parameters));
}

void validate_weight_array(const py::array& weights, const std::string& argument_name) {
  const size_t row_count = py::len(weights);
  validate_weights(view_columns(weights, row_count).at(0), row_count, RowDistribution(row_count),
                   argument_name);
}

}  // namespace

void bind_training_rules(py::module_& module) {
  bind_early_stopping(module);
  bind_split_rules(module);
  module.def("check_validation_input", check_python_validation_input, "training_input"_a,
             "validation_input"_a, "parameters"_a);
  module.def("validate_weights", validate_weight_array, "weights"_a, "argument_name"_a);
  module.def("resolve_thread_count", resolve_thread_count, "n_jobs"_a);
  module.attr("MIN_PROBABILITY") = kMinProbability;
}

}  // namespace gbdt::python
