// Bindings that train forests and AdaBoost.
#include <pybind11/stl.h>

#include "learner/adaboost.hpp"
#include "learner/fit_thread_pool.hpp"
#include "learner/random_forest.hpp"
#include "python/bindings.hpp"
#include "python/parameters.hpp"
#include "python/predictor.hpp"
#include "python/training_input.hpp"

namespace gbdt::python {
namespace {

struct PythonForestResult {
  py::object predictor;
  size_t unit_count;
  size_t draw_count;
  py::array sampling_weights;
  py::array group_ids;
  py::list leaf_labels;
  py::dict oob_statistics;
};

struct PythonAdaBoostResult {
  py::object predictor;  // None unless the base estimators are native trees
  py::array estimator_weights;
  py::array estimator_errors;
};

// Calls visit(key, field) for each field of `out_of_bag`, with its key in the Python dictionary.
// Pickled forests store these keys.
void visit_out_of_bag_fields(OutOfBagAccumulator& out_of_bag, const auto& visit) {
  visit("sums", out_of_bag.prediction_sums);
  visit("counts", out_of_bag.tree_counts);
  visit("errors", out_of_bag.error_history);
  visit("importances", out_of_bag.importance_moments);
}

ForestParameters parse_forest_parameters(const py::dict& parameter_dict, bool random_cuts,
                                         bool balanced_subsample, bool computes_oob) {
  auto parameters = parse_parameters<ForestParameters>(parameter_dict);
  parameters.random_cuts = random_cuts;
  parameters.balanced_subsample = balanced_subsample;
  parameters.computes_oob = computes_oob;
  return parameters;
}

py::bytes fit_serialized_trees(const py::object& python_input, const py::dict& parameter_dict,
                               bool random_cuts, bool balanced_subsample, bool computes_oob,
                               const PythonPredictor* init_predictor, size_t first_tree,
                               size_t end_tree) {
  const auto parameters =
      parse_forest_parameters(parameter_dict, random_cuts, balanced_subsample, computes_oob);
  const TrainingInput input = convert_to_training_input(python_input);
  return [&] {
    const py::gil_scoped_release released;
    return train_serialized_trees(input, parameters,
                                  {.init_model = get_model_or_null(init_predictor)},
                                  {first_tree, std::max(first_tree, end_tree)});
  }();
}

// `previous_out_of_bag` is None for no out-of-bag score. Otherwise it has the results of the trees
// in `init_predictor`, and is empty if there are none.
PythonForestResult fit_forest(const py::object& python_input, const py::dict& parameter_dict,
                              bool random_cuts, bool balanced_subsample,
                              const std::optional<py::dict>& previous_out_of_bag,
                              const py::object& on_progress, const PythonPredictor* init_predictor,
                              std::vector<std::string> serialized_trees) {
  const auto parameters = parse_forest_parameters(parameter_dict, random_cuts, balanced_subsample,
                                                  previous_out_of_bag.has_value());
  const TrainingInput input = convert_to_training_input(python_input);
  OutOfBagAccumulator out_of_bag;
  visit_out_of_bag_fields(out_of_bag, [&]<class T>(const char* name, std::vector<T>& values) {
    if (!previous_out_of_bag || previous_out_of_bag->empty()) return;
    const std::span<const T> previous_values =
        view_contiguous<T>((*previous_out_of_bag)[name], py::len((*previous_out_of_bag)[name]));
    values.assign(previous_values.begin(), previous_values.end());
  });
  const auto report_progress = [&, check_signals = make_signal_callback()](size_t completed_count) {
    check_signals();
    const py::gil_scoped_acquire gil;
    if (!on_progress.is_none()) on_progress(completed_count);
  };
  ForestTrainingResult forest = [&] {
    const py::gil_scoped_release released;
    return train_forest(input, parameters,
                        {.on_progress = report_progress,
                         .init_model = get_model_or_null(init_predictor),
                         .serialized_trees = std::move(serialized_trees)},
                        out_of_bag);
  }();
  py::dict out_of_bag_dict;
  visit_out_of_bag_fields(out_of_bag, [&]<class T>(const char* name, std::vector<T>& values) {
    out_of_bag_dict[name] = copy_to_array<T>(values);
  });
  py::list leaf_labels;
  for (std::vector<double>& labels : forest.leaf_labels)
    leaf_labels.append(copy_to_array<double>(std::exchange(labels, {})));
  return {.predictor = py::cast(std::make_unique<PythonPredictor>(std::move(forest.model))),
          .unit_count = forest.sampler.unit_count(),
          .draw_count = forest.sampler.draw_count(),
          .sampling_weights = copy_to_array<double>(forest.sampler.weights()),
          .group_ids = copy_to_array<uint32_t>(forest.group_ids),
          .leaf_labels = leaf_labels,
          .oob_statistics = out_of_bag_dict};
}

py::array_t<float> sample_bag_counts(uint64_t seed, size_t tree_index, size_t unit_count,
                                     size_t draw_count, const py::array& sampling_weights) {
  const std::span<const double> weights =
      view_contiguous<double>(sampling_weights, py::len(sampling_weights) > 0 ? unit_count : 0);
  std::vector<float> counts(std::max<size_t>(unit_count, 1));
  BagSampler(unit_count, draw_count, {weights.begin(), weights.end()})
      .sample_counts(seed, tree_index, counts);
  return copy_to_array<float>(counts);
}

py::array_t<double> compute_unit_weights(const py::array& weights, const py::object& group_ids) {
  const size_t row_count = py::len(weights);
  const std::vector<Column> ids = view_columns(group_ids, row_count);
  return copy_to_array<double>(
      compute_sampling_weights(view_contiguous<double>(weights, row_count),
                               ids.empty() ? RowGroups() : RowGroups(ids[0], row_count)));
}

// The group index of each row of positive weight, or an empty array if there are no groups.
py::array_t<uint32_t> infer_group_ids(const py::object& python_input,
                                      const py::dict& parameter_dict) {
  const auto parameters = parse_parameters<ForestParameters>(parameter_dict);
  TrainingInput input = convert_to_training_input(python_input);
  input.should_infer_groups = true;
  const ThreadPool::CancellationCallback callback = make_signal_callback();
  const std::vector<uint32_t> ids = [&] {
    const py::gil_scoped_release released;
    validate_training_input(input, find_loss("auto", input.task), "");
    return run_with_thread_pool(parameters, callback, [&](ThreadPool& pool) {
      const BinnedSubset subset = make_binned_subset(input, parameters, nullptr, false, pool);
      return subset.groups.gather_ids(subset.label_info.row_distribution);
    });
  }();
  return copy_to_array<uint32_t>(ids);
}

PythonAdaBoostResult make_adaboost_result(py::object predictor, const AdaBoostHistory& history) {
  return {.predictor = std::move(predictor),
          .estimator_weights = copy_to_array<double>(history.estimator_weights),
          .estimator_errors = copy_to_array<double>(history.estimator_errors)};
}

PythonAdaBoostResult fit_adaboost_trees(const py::object& python_input,
                                        const py::dict& parameter_dict) {
  const auto parameters = parse_parameters<AdaBoostParameters>(parameter_dict);
  const TrainingInput input = convert_to_training_input(python_input);
  auto [model, history] = [&] {
    const py::gil_scoped_release released;
    return train_adaboost_trees(input, parameters, make_signal_callback());
  }();
  return make_adaboost_result(py::cast(std::make_unique<PythonPredictor>(std::move(model))),
                              history);
}

// python_fit(weights) fits a new base estimator, and returns its predictions for the training rows.
PythonAdaBoostResult fit_adaboost(const py::object& python_input, const py::dict& parameter_dict,
                                  const py::function& python_fit) {
  const auto fit_estimator = [&](std::span<const double> weights, std::span<double> predictions) {
    const py::object python_predictions = python_fit(copy_to_array(weights));
    view_columns(python_predictions, weights.size())
        .at(0)
        .read({0, weights.size()}, predictions.data());
  };
  const AdaBoostHistory history = train_adaboost(
      convert_to_training_input(python_input), parse_parameters<AdaBoostParameters>(parameter_dict),
      fit_estimator, make_signal_callback());
  return make_adaboost_result(py::none(), history);
}

}  // namespace

void bind_forests(py::module_& module) {
  py::class_<PythonForestResult>(module, "ForestResult")
      .def_readonly("predictor", &PythonForestResult::predictor)
      .def_readonly("unit_count", &PythonForestResult::unit_count)
      .def_readonly("draw_count", &PythonForestResult::draw_count)
      .def_readonly("sampling_weights", &PythonForestResult::sampling_weights)
      .def_readonly("group_ids", &PythonForestResult::group_ids)
      .def_readonly("leaf_labels", &PythonForestResult::leaf_labels)
      .def_readonly("oob_statistics", &PythonForestResult::oob_statistics);
  module.def("train_forest", fit_forest, "training_input"_a, "parameters"_a, py::kw_only(),
             "random_cuts"_a, "balanced_subsample"_a, "oob_statistics"_a = py::none(),
             "on_progress"_a = py::none(), "init_model"_a = py::none(),
             "serialized_trees"_a = py::tuple());
  module.def("train_serialized_trees", fit_serialized_trees, "training_input"_a, "parameters"_a,
             py::kw_only(), "random_cuts"_a, "balanced_subsample"_a, "computes_oob"_a,
             "init_model"_a, "first_tree"_a, "end_tree"_a);
  module.def("sample_bag_counts", sample_bag_counts, "seed"_a, "tree_index"_a, py::kw_only(),
             "unit_count"_a, "draw_count"_a, "sampling_weights"_a);
  module.def("compute_sampling_weights", compute_unit_weights, "weights"_a, "group_ids"_a);
  module.def("find_duplicate_groups", infer_group_ids, "training_input"_a, "parameters"_a);

  py::class_<PythonAdaBoostResult>(module, "AdaBoostResult")
      .def_readonly("predictor", &PythonAdaBoostResult::predictor)
      .def_readonly("estimator_weights", &PythonAdaBoostResult::estimator_weights)
      .def_readonly("estimator_errors", &PythonAdaBoostResult::estimator_errors);
  module.def("train_adaboost_trees", fit_adaboost_trees, "training_input"_a, "parameters"_a);
  module.def("train_adaboost", fit_adaboost, "training_input"_a, "parameters"_a,
             "fit_and_predict"_a);
}

}  // namespace gbdt::python
