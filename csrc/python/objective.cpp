// The core's losses, links and metrics, for loops that are written in Python.
#include "loss/objective.hpp"

#include <pybind11/stl.h>

#include "loss/base_score.hpp"
#include "loss/loss_support.hpp"
#include "loss/score_passes.hpp"
#include "metric/registry.hpp"
#include "metric/robust_loss.hpp"
#include "model/fields.hpp"
#include "params/value_parser.hpp"
#include "predict/link_function.hpp"
#include "predict/nodes.hpp"
#include "python/bindings.hpp"
#include "python/parameters.hpp"
#include "python/training_input.hpp"

namespace gbdt::python {
namespace {

struct LossDerivatives {
  py::array gradients;
  py::array hessians;
};

// A loss bound to the labels and weights of a training input, which needs no table.
class BoundLoss {
 public:
  BoundLoss(const py::object& python_input, const py::dict& parameter_dict)
      : python_input_(python_input) {
    const TrainingInput input = convert_to_training_input(python_input);
    const auto parameters = parse_parameters<BoostingParameters>(parameter_dict);
    parameters.check_compatibility();
    descriptor = &find_loss(parameters.loss, input.task);
    if (descriptor->is_custom)
      throw_input_error(ErrorArgument{"loss"}, " must be the name of a built-in loss");
    validate_training_input(input, *descriptor, "");
    if (find_positive_weight_rows(input))
      throw_input_error("rows whose sample_weight is 0 must be dropped first");
    label_info_ = make_label_info(input, std::nullopt);
    groups_ = make_row_groups(input, std::nullopt);
    options = make_loss_options(*descriptor, parameters, label_info_);
    options.is_evaluated = true;
    loss = descriptor->make_loss(label_info_, options);
  }

  std::vector<double> compute_base_scores() {
    ScoreMatrix scores(label_info_.row_count, loss->traits().output_count);
    return fit_base_score(*loss, nullptr, scores, pool_).scores;
  }

  LossDerivatives compute_derivatives(const py::array& raw_scores) {
    const ScoreMatrix scores = prepare_scores(raw_scores);
    ScoreMatrix gradients(label_info_.row_count, scores.output_count());
    ScoreMatrix hessians(label_info_.row_count, scores.output_count());
    for (size_t k = 0; k < scores.output_count(); ++k) {
      pool_.parallel_for_blocks(label_info_.row_count, [&](IndexRange block) {
        loss->compute_gradients(scores, k, block, gradients.data_at(k, block.begin),
                                hessians.data_at(k, block.begin));
      });
    }
    return {.gradients = copy_to_matrix(gradients, label_info_.row_count),
            .hessians = copy_to_matrix(hessians, label_info_.row_count)};
  }

  double compute_mean_loss(const py::array& raw_scores) {
    const ScoreMatrix scores = prepare_scores(raw_scores);
    return descriptor->metric_factor *
           label_info_.compute_weighted_mean(pool_, [&](IndexRange block, double* output_data) {
             loss->compute_losses(scores, block, output_data);
           });
  }

  // Returns nothing unless there are several targets. Each target's loss is divided by its value in
  // the first call.
  std::optional<double> compute_relative_loss(const py::array& raw_scores) {
    const Objective objective{*descriptor, options};
    if (!has_separate_targets(objective, label_info_)) return std::nullopt;
    if (!relative_loss_)
      relative_loss_ = std::make_unique<RelativeLoss>(objective, label_info_, pool_);
    return relative_loss_->compute_value(prepare_scores(raw_scores), pool_);
  }

  // A split is a pair of training and validation row indices, as in scikit-learn.
  py::tuple make_holdout(double validation_fraction, uint64_t seed) const {
    const auto [training_rows, validation_rows, has_validation_rows] =
        make_holdout_split(label_info_, groups_, validation_fraction, seed);
    if (!has_validation_rows)
      throw_input_error("no row or group can be held out for early stopping: pass X_val and y_val");
    return py::make_tuple(copy_to_array<uint32_t>(training_rows),
                          copy_to_array<uint32_t>(validation_rows));
  }

  py::list make_cv_splits(size_t fold_count, uint64_t seed) const {
    py::list splits;
    for (const CVSplit& split : make_kfold_splits(label_info_, groups_, fold_count, seed))
      splits.append(py::make_tuple(copy_to_array<uint32_t>(split.training_rows),
                                   copy_to_array<uint32_t>(split.validation_rows)));
    return splits;
  }

  const LossDescriptor* descriptor;
  LossOptions options;
  std::unique_ptr<Loss> loss;

 private:
  ScoreMatrix prepare_scores(const py::array& raw_scores) {
    ScoreMatrix scores(label_info_.row_count, loss->traits().output_count);
    copy_scores(raw_scores, label_info_.row_count, scores);
    loss->prepare_scores(scores, pool_);
    return scores;
  }

  py::object python_input_;  // keeps alive the arrays that `label_info_` views
  LabelInfo label_info_;
  RowGroups groups_;
  std::unique_ptr<RelativeLoss> relative_loss_;  // created on first use
  ThreadPool pool_{1};
};

LinkKind parse_link_kind(std::string_view name) {
  const auto names = get_enum_names(LinkKind{});
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index == names.size()) throw_input_error("unknown link '", name, "'");
  return static_cast<LinkKind>(index);
}

FortranMatrix apply_link_to_array(std::string_view name, const py::array& raw_scores) {
  const LinkKind kind = parse_link_kind(name);
  const size_t row_count = py::len(raw_scores);
  const std::vector<Column> columns = view_columns(raw_scores, row_count);
  if (columns.empty()) throw_input_error("the raw scores must have at least one column");
  ScoreMatrix scores(row_count, columns.size());
  copy_scores(raw_scores, row_count, scores);
  ScoreMatrix predictions(row_count, get_link_output_count(kind, columns.size()));
  ThreadPool pool(1);
  apply_link(kind, scores, row_count, predictions, pool);
  return copy_to_matrix(predictions, row_count);
}

// Validates `offset_array`, which may be None, and returns the offset of each row and raw score.
FortranMatrix broadcast_offsets(const py::object& offset_array, size_t row_count,
                                size_t score_count, std::string_view link_name, bool takes_offset) {
  const LinkNode link{.kind = parse_link_kind(link_name),
                      .inputs = std::vector<SlotIndex>(score_count),
                      .takes_offset = takes_offset};
  const std::vector<Column> offsets = view_columns(offset_array, row_count);
  check_link_offsets(link, offsets.size());
  check_offset_values(offsets, row_count);
  std::vector<Column> columns(score_count, Column::make_zeros());
  for (size_t k = 0; takes_offset && k < score_count; ++k)
    columns[k] = select_offset_column(offsets, link.kind, k);
  return copy_to_matrix(columns, row_count);
}

// `prediction_array` has one column for each class of each target. `label_gain` is a literal, as in
// a model's metadata.
double compute_metric(const py::object& python_input, const py::array& prediction_array,
                      const std::string& metric, const std::string& loss,
                      const std::string& label_gain) {
  const TrainingInput input = convert_to_training_input(python_input);
  const LossDescriptor& descriptor = find_loss(loss, input.task);
  validate_training_input(input, descriptor, "");
  const RowSubset row_subset = find_positive_weight_rows(input);
  const LabelInfo label_info = make_label_info(input, row_subset);
  std::vector<Column> columns = view_columns(prediction_array, input.row_count());
  const size_t expected_column_count =
      std::max(input.class_count, size_t{1}) *
      (descriptor.label_kind == LabelKind::survival || descriptor.label_kind == LabelKind::interval
           ? 1
           : input.labels.size());
  if (columns.size() != expected_column_count) {
    throw_input_error("the predictions have ", columns.size(), " columns, but y requires ",
                      expected_column_count);
  }
  ScoreMatrix predictions(label_info.row_count, columns.size());
  for (size_t k = 0; k < columns.size(); ++k) {
    if (row_subset) columns[k].row_indices = row_subset->data();
    columns[k].read({0, label_info.row_count}, predictions.data_at(k, 0));
  }
  ThreadPool pool(1);
  const LabelGain gain =
      resolve_label_gain(parse_parameter_value("label_gain", label_gain), label_info);
  return find_metric(metric, descriptor, {}, false, gain).function(label_info, predictions, pool);
}

}  // namespace

void bind_objective(py::module_& module) {
  py::class_<LossDerivatives>(module, "LossDerivatives")
      .def_readonly("gradients", &LossDerivatives::gradients)
      .def_readonly("hessians", &LossDerivatives::hessians);
  py::class_<BoundLoss>(module, "Objective")
      .def(py::init<const py::object&, const py::dict&>(), "training_input"_a, "parameters"_a)
      .def("compute_base_scores", &BoundLoss::compute_base_scores)
      .def("compute_derivatives", &BoundLoss::compute_derivatives, "raw_scores"_a)
      .def("make_holdout_split", &BoundLoss::make_holdout, "validation_fraction"_a, "seed"_a)
      .def("make_cv_splits", &BoundLoss::make_cv_splits, "fold_count"_a, "seed"_a)
      .def("compute_mean_loss", &BoundLoss::compute_mean_loss, "raw_scores"_a)
      .def("compute_relative_loss", &BoundLoss::compute_relative_loss, "raw_scores"_a)
      .def(
          "get_max_delta_step",
          [](const BoundLoss& self, size_t output_index) {
            return self.loss->get_max_delta_step(output_index);
          },
          "output_index"_a)
      .def("check_monotone_support",
           [](const BoundLoss& self) { check_monotone_support(self.loss->traits()); })
      .def("check_offset_support", [](const BoundLoss& self) { check_offset_support(*self.loss); })
      .def_property_readonly("metric_name",
                             [](const BoundLoss& self) { return self.descriptor->metric_name; })
      .def_property_readonly(
          "link_name",
          [](const BoundLoss& self) {
            return get_enum_names(LinkKind{})[static_cast<size_t>(self.loss->traits().link)];
          })
      .def_property_readonly(
          "uses_leaf_quantiles",
          [](const BoundLoss& self) { return self.loss->get_leaf_quantile(0).has_value(); })
      .def_property_readonly("resolved_parameters", [](const BoundLoss& self) {
        py::dict resolved_parameters;
        if (self.options.huber_deltas.size() == 1)
          resolved_parameters["huber_delta"] = self.options.huber_deltas[0];
        return resolved_parameters;
      });
  module.def("broadcast_offsets", broadcast_offsets, "offsets"_a, py::kw_only(), "row_count"_a,
             "score_count"_a, "link_name"_a, "takes_offset"_a);
  module.def("apply_link", apply_link_to_array, "link_name"_a, "raw_scores"_a);
  module.def(
      "get_link_output_count",
      [](std::string_view link, size_t input_count) {
        return get_link_output_count(parse_link_kind(link), input_count);
      },
      "link_name"_a, "input_count"_a);
  module.def("compute_metric", compute_metric, "training_input"_a, "predictions"_a, py::kw_only(),
             "metric"_a, "loss"_a, "label_gain"_a = "exponential");
}

}  // namespace gbdt::python
