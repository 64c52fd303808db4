#include "learner/leaf_refit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learner/fit_thread_pool.hpp"
#include "learner/leaf_refitter.hpp"
#include "model/linear_leaves.hpp"
#include "model/metadata.hpp"
#include "model/rounds.hpp"
#include "params/value_parser.hpp"

namespace gbdt {
namespace {

std::string resolve_loss_name(const Model& model, const BoostingParameters& parameters) {
  if (parameters.loss != "auto") return parameters.loss;
  const std::string* name = find_metadata_value(model, "loss");
  if (name == nullptr)
    throw_input_error(ErrorArgument{"loss"},
                      " is required, because the model does not record a boosting loss");
  return *name;
}

// Sets the parameters that the model records, unless the caller has set them.
void inherit_parameters(const Model& model, BoostingParameters& parameters) {
  parameters.loss = resolve_loss_name(model, parameters);
  const std::string* recorded_loss = find_metadata_value(model, "loss");
  const bool has_same_loss = recorded_loss != nullptr && *recorded_loss == parameters.loss;
  const auto inherit = [&](bool is_set, std::string_view name, std::string_view key_prefix = "") {
    const std::string* text = find_metadata_value(model, concat(key_prefix, name));
    if (is_set || text == nullptr || (key_prefix.empty() && !has_same_loss)) return;
    set_parameter(
        parameters.get_specs(), name,
        parse_parameter_value(name, name == "quantile" ? concat("[", *text, "]") : *text));
  };
  inherit(parameters.learning_rate.has_value(), "learning_rate", "chosen.");
  inherit(parameters.l2_regularization.has_value(), "l2_regularization", "chosen.");
  inherit(parameters.quantile != ParameterValue(), "quantile");
  // Several targets have a delta each, which no parameter value can express.
  inherit(parameters.huber_delta || model.link().inputs.size() > 1, "huber_delta");
  inherit(parameters.tweedie_power.has_value(), "tweedie_power");
  inherit(parameters.aft_distribution.has_value(), "aft_distribution");
  inherit(parameters.aft_scale.has_value(), "aft_scale");
  inherit(parameters.label_gain != BoostingParameters().label_gain, "label_gain");
  if (!parameters.learning_rate)
    throw_input_error(
        ErrorArgument{"learning_rate"},
        " is required, because the model does not record the rate that it was trained with");
}

// Whether `node` passes the slots from `first_slot` to its outputs with a coefficient of 1.
bool is_identity_on_slots(const LinearNode& node, size_t first_slot) {
  for (size_t k = 0; k < node.output_count(); ++k) {
    if (k >= node.inputs.size() || node.inputs[k] != first_slot + k ||
        std::isfinite(node.lower_bounds[k]) || std::isfinite(node.upper_bounds[k]))
      return false;
    for (size_t j = 0; j < node.output_count(); ++j) {
      if (node.weights[j * node.inputs.size() + k] != (j == k ? 1 : 0)) return false;
    }
  }
  return true;
}

// Returns the index of the model's only ensemble, whose outputs must be terms of the raw scores.
size_t find_additive_ensemble(const Model& model) {
  const auto is_ensemble = [](const Node& node) {
    return std::holds_alternative<EnsembleNode>(node);
  };
  if (std::ranges::count_if(model.nodes, is_ensemble) == 1) {
    const size_t index = std::ranges::find_if(model.nodes, is_ensemble) - model.nodes.begin();
    size_t first_slot = model.column_count();
    for (size_t i = 0; i < index; ++i) first_slot += get_output_count(model.nodes[i]);
    const auto* sum = std::get_if<LinearNode>(&model.nodes[model.nodes.size() - 2]);
    if (get_output_count(model.nodes[index]) == model.link().inputs.size() &&
        (index + 2 == model.nodes.size() ||
         (sum != nullptr && is_identity_on_slots(*sum, first_slot))))
      return index;
  }
  throw_input_error(
      "refitting leaves requires a gradient boosting model, not a stack or another ensemble");
}

// LightGBM stores the base scores in the first round's leaves, where the learning rate would shrink
// them.
void extract_base_scores(EnsembleNode& ensemble) {
  for (Tree& tree :
       std::span(ensemble.trees).first(std::min(ensemble.trees.size(), ensemble.output_count()))) {
    const double total_cover = std::accumulate(tree.covers.begin(), tree.covers.end(), 0.0);
    if (tree.output_count != 1 || !(total_cover > 0)) continue;
    const double mean =
        std::inner_product(tree.covers.begin(), tree.covers.end(), tree.values.begin(), 0.0) /
        total_cover;
    for (double& value : tree.values) value -= mean;
    ensemble.base_scores[tree.first_output] += mean;
  }
}

}  // namespace

Task infer_model_task(const Model& model, const BoostingParameters& parameters) {
  if (!model.classes.labels.empty()) return Task::classification;
  return try_find_loss(resolve_loss_name(model, parameters), Task::ranking) != nullptr
             ? Task::ranking
             : Task::regression;
}

Model refit_leaves(const Model& model, const TrainingInput& input, BoostingParameters parameters,
                   double decay, const BoostingHooks& hooks) {
  if (!(decay >= 0 && decay <= 1))
    throw_input_error(ErrorArgument{"decay"}, " must be in [0, 1], not ", decay);
  if (parameters.monotonic_cst != ParameterValue() ||
      find_metadata_value(model, "is_monotonic") != nullptr)
    throw_input_error(ErrorArgument{"monotonic_cst"},
                      " cannot hold when leaves are refitted: train a new model instead");
  if (parameters.has_dropout())
    throw_input_error(ErrorArgument{"dropout_rate"},
                      " cannot be used when leaves are refitted, because DART's rounds have no "
                      "single learning rate");
  require_constant_leaves(model, "refitting leaves");
  const size_t ensemble_index = find_additive_ensemble(model);
  inherit_parameters(model, parameters);
  // A schedule needs a rate for each of the model's rounds.
  if (!parameters.learning_rate_schedule.empty())
    parameters.n_estimators =
        std::max<int64_t>(static_cast<int64_t>(get_round_count(model).value_or(1)), 1);
  parameters.check_compatibility();
  const LossDescriptor& descriptor = find_loss(parameters.loss, input.task);
  validate_training_input(input, descriptor, "");
  const RowSubset rows = find_positive_weight_rows(input);
  const LabelInfo label_info = make_label_info(input, rows);
  const Objective objective = make_objective(descriptor, parameters, label_info, hooks);
  const std::unique_ptr<Loss> loss = descriptor.make_loss(label_info, objective.options);
  if (loss->traits().link != model.link().kind ||
      loss->traits().output_count != model.link().inputs.size()) {
    throw_input_error(ErrorArgument{"loss"}, "='", descriptor.name,
                      "' with this y has another link or number of outputs than the model");
  }
  if (model.link().takes_offset == input.offsets.empty())
    throw_input_error(ErrorArgument{"offset"},
                      " must be given if and only if the model was fitted with an offset");
  Model refitted_model = model;
  if (const std::string* library = find_metadata_value(model, "imported_from");
      library != nullptr && *library == "LightGBM")
    extract_base_scores(std::get<EnsembleNode>(refitted_model.nodes[ensemble_index]));
  refitted_model.nodes[ensemble_index] =
      run_with_thread_pool(parameters, hooks.cancellation_callback, [&](ThreadPool& pool) {
        const TableView table =
            input.batches ? BatchStream{input.batches, rows, input.row_count()}.read_columns(
                                model.schema, std::vector<uint8_t>(model.column_count(), 1), pool)
                          : apply_schema(model.schema, input.table, pool, rows).select_rows(rows);
        return LeafRefitter(refitted_model, ensemble_index, table, *loss, parameters, pool)
            .refit_ensemble(decay);
      });
  return refitted_model;
}

}  // namespace gbdt
