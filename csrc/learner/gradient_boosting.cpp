#include "learner/gradient_boosting.hpp"

#include <algorithm>
#include <cstdio>

#include "autotune/auto_trainer.hpp"
#include "autotune/refit.hpp"
#include "backend/cuda/device_table.hpp"
#include "boosting/early_stopping.hpp"
#include "boosting/fingerprint.hpp"
#include "features/warm_start.hpp"
#include "learner/backend_factory.hpp"
#include "learner/fit_thread_pool.hpp"
#include "learner/init_model.hpp"
#include "learner/model_scores.hpp"
#include "model/linear_leaves.hpp"
#include "model/serialization.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {
namespace {

constexpr size_t kDefaultRoundsWithoutEarlyStopping = 100;
constexpr double kDefaultCheckpointIntervalSeconds = 10;
constexpr double kMaxTimeLimitSeconds = 1e9;  // within the range of a time_point
constexpr double kSmallDatasetL2Penalty = 5;

std::vector<Metric> resolve_metrics(const BoostingParameters& parameters,
                                    const Objective& objective, const LabelInfo& label_info,
                                    const BoostingHooks& hooks) {
  const std::vector<ScalarValue> entries = get_scalar_values(parameters.metric, "metric");
  if (entries.empty()) return get_default_metrics(objective, label_info);
  const LossTraits traits = objective.get_traits(label_info);
  std::vector<Metric> metrics;
  for (const ScalarValue& entry : entries) {
    const auto* name = std::get_if<std::string>(&entry);
    if (name == nullptr)
      throw_input_error(ErrorArgument{"metric"}, " must be a name or a function, not ",
                        format_value(entry));
    if (std::ranges::count(entries, entry) > 1)
      throw_input_error(ErrorArgument{"metric"}, " has two entries called ", format_value(entry));
    const auto custom_metric = std::ranges::find(hooks.custom_metrics, *name, &Metric::name);
    metrics.push_back(
        custom_metric != hooks.custom_metrics.end()
            ? *custom_metric
            : find_metric(*name, objective.descriptor, traits, true, objective.options.label_gain));
  }
  return metrics;
}

// `n_estimators` includes the rounds of a warm start's model, which an average of folds lacks.
void check_warm_start_model(const Model& model) {
  const EnsembleNode* ensemble = get_init_ensemble(&model);
  if (ensemble == nullptr || ensemble->divisor != 1) {
    throw_input_error(ErrorArgument{"warm_start"},
                      " cannot continue training a model that averages folds: set warm_start=True "
                      "in the first fit too, or pass the model as init_model");
  }
}

void check_init_model(const Model& init_model, const LossTraits& traits, const TrainingInput& input,
                      const char* argument_name) {
  if (init_model.link().kind != traits.link ||
      init_model.link().takes_offset == input.offsets.empty()) {
    throw_input_error(
        ErrorArgument{argument_name},
        " needs a loss with the same link as the previous fit, and an offset if and only "
        "if the previous fit had one");
  }
  if (init_model.link().inputs.size() != traits.output_count) {
    throw_input_error(ErrorArgument{argument_name}, " needs the same number of outputs (",
                      init_model.link().inputs.size(), ") as the previous fit, not ",
                      traits.output_count);
  }
}

// Rejects the options that need a global sort of the rows, or a shared file system.
void check_distributed_support(const LossDescriptor& loss, const BoostingParameters& parameters) {
  const auto throw_unsupported = [](const auto&... option) {
    throw_input_error(option...,
                      " is not supported on a cluster, because the model would differ from that of "
                      "one machine");
  };
  if (!loss.supports_distributed) throw_unsupported(ErrorArgument{"loss"}, "='", loss.name, "'");
  if (parameters.ordered_boosting) throw_unsupported(ErrorArgument{"ordered_boosting"});
  if (parameters.linear_leaves) throw_unsupported(ErrorArgument{"linear_leaves"});
  if (parameters.checkpoint_path) {
    throw_input_error(ErrorArgument{"checkpoint_path"},
                      " is not supported on a cluster, whose workers keep the trees in memory");
  }
}

void check_gpu_support(const TrainingInput& input) {
  if (input.row_distribution)
    throw_input_error(ErrorArgument{"device"}, "='cuda' is not supported on a cluster");
  if (input.table.sparse) cuda::throw_sparse_input_error();
}

// Returns at most one split, for early stopping without auto-tuning.
std::vector<CVSplit> choose_holdout_splits(const TrainingInput& input,
                                           const BinnedSubset& full_subset,
                                           const BoostingParameters& parameters) {
  if (!input.splits.empty()) return {input.splits.back()};
  const bool is_requested = requests_holdout(parameters);
  const size_t row_count = full_subset.label_info.row_distribution.global_row_count();
  if (!is_requested && (!parameters.is_automatic() || row_count < kMinSingleHoldoutRowCount))
    return {};
  const double fraction =
      parameters.validation_fraction.value_or(get_default_holdout_fraction(row_count));
  return make_random_holdout(full_subset, fraction, is_requested, parameters.random_state);
}

TrainingResult train_without_auto_tuning(const TrainingInput& input, BinnedSubset full_subset,
                                         std::optional<BinnedSubset> validation_subset,
                                         const Objective& objective,
                                         const BoostingParameters& user_parameters,
                                         LoopConfig loop_config, const Model* init_model,
                                         const ExecutionContext& context) {
  const std::vector<CVSplit> splits =
      validation_subset ? std::vector<CVSplit>()
                        : choose_holdout_splits(input, full_subset, user_parameters);
  if ((validation_subset || !splits.empty()) && user_parameters.early_stopping != false) {
    loop_config.early_stopping_rounds = get_early_stopping_rounds(user_parameters);
  }
  loop_config.max_rounds = user_parameters.n_estimators.value_or(
      loop_config.early_stopping_rounds ? kMaxAutoRoundCount : kDefaultRoundsWithoutEarlyStopping);
  loop_config.includes_init_rounds &= user_parameters.n_estimators.has_value();
  // With too few rows for a holdout, only an L2 penalty keeps the default model from overfitting.
  BoostingParameters parameters = user_parameters;
  if (user_parameters.is_automatic() && !loop_config.early_stopping_rounds &&
      full_subset.label_info.total_row_count() < kMinSingleHoldoutRowCount &&
      input.task == Task::classification) {
    parameters.l2_regularization =
        user_parameters.l2_regularization.value_or(kSmallDatasetL2Penalty);
  }
  inherit_vector_leaves(init_model, parameters);
  if (!loop_config.includes_init_rounds) shift_learning_rate_schedule(init_model, parameters);
  std::optional<BinnedSubset> refit_subset;
  if (!input.splits.empty() && has_untrained_rows(full_subset, splits))
    refit_subset = full_subset.clone(input);
  TrainingResult result = run_boosting_loop(
      make_folds(input, std::move(full_subset), splits, std::move(validation_subset), context.pool),
      objective, parameters, loop_config, init_model, context);
  if (refit_subset) {
    refit_on_all_rows(input, std::move(*refit_subset), objective, parameters, result.round_count,
                      init_model, result, context);
  }
  return result;
}

// `argument_suffix` follows the names of the arguments of `eval_input` in messages.
void check_eval_input(const TrainingInput& input, const TrainingInput& eval_input,
                      const LossDescriptor& loss, std::string_view argument_suffix) {
  validate_training_input(eval_input, loss, argument_suffix);
  if (eval_input.labels.size() != input.labels.size()) {
    throw_input_error(ErrorArgument{concat("y", argument_suffix)}, " has ",
                      eval_input.labels.size(), " columns, but y has ", input.labels.size());
  }
  if (eval_input.offsets.empty() != input.offsets.empty())
    throw_input_error(ErrorArgument{"offset"}, " and offset", argument_suffix,
                      " must be given together");
}

void check_named_inputs(const TrainingInput& input, std::span<const NamedInput> named_inputs,
                        const LossDescriptor& loss) {
  for (const auto& [name, eval_input] : named_inputs) {
    if (name == "training" || name == "validation") {
      throw_input_error(ErrorArgument{"eval_sets"}, " cannot use the name '", name,
                        "', which is reserved for the ", name, " rows");
    }
    if (std::ranges::count(named_inputs, name, &NamedInput::name) > 1)
      throw_input_error(ErrorArgument{"eval_sets"}, " has two sets called '", name, "'");
    check_eval_input(input, eval_input, loss, concat(" of eval_sets['", name, "']"));
  }
}

void write_to_standard_error(const std::string& line) { std::fputs((line + "\n").c_str(), stderr); }

// Calibration and refitting change the model after its rounds were recorded. This recomputes the
// named subsets' metrics for the best round from the final model.
void record_final_metrics(const PreparedFit& fit, TrainingResult& result, ThreadPool& pool) {
  const Predictor predictor(result.model);
  std::vector<Metric> metrics;
  // The value of a custom loss is an integral over the rounds, which a model does not determine.
  std::ranges::copy_if(
      skip_robust_loss(fit.metrics), std::back_inserter(metrics),
      [&](const Metric& metric) { return metric.function || !fit.objective.descriptor.is_custom; });
  for (const auto& [name, input, subset] : fit.named_subsets) {
    std::unique_ptr<Loss> loss = fit.objective.make_evaluation_loss(subset.label_info);
    HostScores scores(predict_raw_scores(predictor, *input, subset.row_subset, *loss, pool));
    const std::vector<double> values =
        EvalSet(name, fit.objective, std::move(loss), scores).compute_metrics(metrics, pool);
    for (MetricHistory& history : result.progress.history) {
      const auto metric = std::ranges::find(metrics, history.metric_name, &Metric::name);
      if (history.dataset_name != name || metric == metrics.end()) continue;
      const size_t discarded_round_count = result.progress.round_count - result.round_count;
      history.values[history.values.size() - 1 - discarded_round_count] =
          values[metric - metrics.begin()];
    }
  }
}

// Returns null without `checkpoint_path`. Fits of other data or parameters get other files.
std::unique_ptr<CheckpointFile> open_checkpoint_file(const BinnedSubset& full_subset,
                                                     const BoostingParameters& parameters,
                                                     const Model* init_model) {
  if (!parameters.checkpoint_path) return nullptr;
  Fingerprint fingerprint;
  fingerprint.add_parameters(parameters);
  fingerprint.add_matrix(full_subset.dataset.matrix);
  fingerprint.add_labels(full_subset.label_info);
  for (const ColumnSchema& column : full_subset.dataset.schema->columns)
    fingerprint.add_bytes(column.name);  // the constraints may refer to it
  if (init_model != nullptr) fingerprint.add_bytes(serialize_model(*init_model));
  return std::make_unique<CheckpointFile>(
      *parameters.checkpoint_path, fingerprint.value(),
      parameters.checkpoint_interval.value_or(kDefaultCheckpointIntervalSeconds));
}

TrainingResult train_in_context(const TrainingInput& input, const TrainingInput* validation_input,
                                const BoostingParameters& parameters, const BoostingHooks& hooks,
                                ExecutionContext context) {
  PreparedFit fit = prepare_fit(input, validation_input, parameters, hooks, context);
  const std::unique_ptr<CheckpointFile> checkpoint_file =
      open_checkpoint_file(fit.full_subset, parameters, fit.init_model);
  context.checkpoint_file = checkpoint_file.get();
  const LoopConfig loop_config{
      .early_stopping_rounds = std::nullopt,
      .metrics = fit.metrics,
      .on_round_end = hooks.on_round_end,
      .includes_init_rounds = hooks.is_warm_start,
      .named_subsets = fit.named_subsets,
      .evaluates_training_rows = fit.evaluates_training_rows,
      .log_period = static_cast<size_t>(parameters.log_period.value_or(0)),
      .write_log_line = hooks.write_log_line ? hooks.write_log_line : write_to_standard_error};
  TrainingResult result =
      fit.uses_auto_tuning
          ? train_with_auto_tuning(input, validation_input, std::move(fit.full_subset),
                                   std::move(fit.validation_subset), fit.objective, parameters,
                                   loop_config, context)
          : train_without_auto_tuning(input, std::move(fit.full_subset),
                                      std::move(fit.validation_subset), fit.objective, parameters,
                                      loop_config, fit.init_model, context);
  describe_model(result.model, input, fit);
  if (checkpoint_file) checkpoint_file->remove_file();
  if (!fit.named_subsets.empty() && (fit.uses_auto_tuning || !input.splits.empty())) {
    try {
      record_final_metrics(fit, result, context.pool);
    } catch (const DeadlineExceeded&) {
      return result;
    }
  }
  return result;
}

}  // namespace

void check_fit_support(const TrainingInput& input, const TrainingInput* validation_input,
                       const BoostingParameters& parameters, const BoostingHooks& hooks) {
  parameters.check_compatibility();
  if (!parse_device(parameters.device)) return;
  check_gpu_support(input);
  if (validation_input != nullptr) check_gpu_support(*validation_input);
  for (const NamedInput& named : hooks.named_inputs) check_gpu_support(named.input);
}

PreparedFit prepare_fit(const TrainingInput& input, const TrainingInput* validation_input,
                        const BoostingParameters& parameters, const BoostingHooks& hooks,
                        const ExecutionContext& context) {
  const LossDescriptor& loss = find_loss(parameters.loss, input.task);
  if (input.row_distribution) check_distributed_support(loss, parameters);
  validate_training_input(input, loss, "");
  if (validation_input != nullptr) check_validation_input(input, *validation_input, parameters);
  check_named_inputs(input, hooks.named_inputs, loss);
  const char* init_argument_name = hooks.is_warm_start ? "warm_start" : "init_model";
  if (parameters.linear_leaves && (hooks.is_warm_start || hooks.init_model != nullptr))
    throw_input_error(ErrorArgument{"linear_leaves"}, " cannot be used with ", init_argument_name);
  if (hooks.init_model != nullptr) require_constant_leaves(*hooks.init_model, init_argument_name);
  std::unique_ptr<Model> prepared_model;
  if (hooks.init_model != nullptr && hooks.is_warm_start) {
    check_warm_start_model(*hooks.init_model);
  } else if (hooks.init_model != nullptr) {
    prepared_model = std::make_unique<Model>(
        prepare_init_model(*hooks.init_model, input, parameters, context.pool));
  }
  const Model* init_model = prepared_model ? prepared_model.get() : hooks.init_model;
  const bool requests_auto_tuning =
      parameters.is_automatic() && !hooks.is_warm_start && init_model == nullptr;
  if (!requests_auto_tuning && (parameters.effort != "default" || !parameters.derived_features))
    throw_input_error(ErrorArgument{parameters.derived_features ? "effort" : "derived_features"},
                      " has no effect with ", init_argument_name, ", which disables auto-tuning");

  const bool needs_raw_values = init_model != nullptr || parameters.linear_leaves;
  const TableBinner* binner = context.backend_factory.get_table_binner();
  BinnedSubset full_subset = run_phase(context.timer, Phase::binning, [&] {
    return make_binned_subset(input, parameters,
                              init_model != nullptr ? &init_model->schema : nullptr,
                              requests_auto_tuning || needs_raw_values, context.pool, binner);
  });
  if (parameters.linear_leaves) full_subset.load_raw_table(input, context.pool);
  if (const size_t query_count = full_subset.label_info.query_groups.size();
      query_count > 1 && query_count == full_subset.label_info.row_distribution.global_row_count())
    throw_input_error(ErrorArgument{"qid"},
                      " has a different value in every row, so there is nothing to rank");
  validate_splits(input.splits, full_subset.label_info.row_count);
  const bool may_use_holdout =
      validation_input == nullptr && (parameters.is_automatic() || requests_holdout(parameters));
  if (requests_auto_tuning || may_use_holdout) {
    const ScopedPhase phase(context.timer, Phase::duplicate_detection);
    full_subset.infer_groups(context.pool);
  }
  const auto bin_eval_input = [&](const TrainingInput& eval_input) {
    const ScopedPhase phase(context.timer, Phase::binning);
    BinnedSubset subset = make_validation_subset(full_subset, eval_input, context.pool, binner);
    if (needs_raw_values) subset.load_raw_table(eval_input, context.pool);
    return subset;
  };
  std::optional<BinnedSubset> validation_subset;
  if (validation_input != nullptr) validation_subset = bin_eval_input(*validation_input);
  const bool uses_auto_tuning = requests_auto_tuning && can_auto_tune(input, full_subset);
  std::vector<NamedSubset> named_subsets;
  // No fold of an auto-tuned model has all training rows, so they are evaluated as a named subset.
  const bool has_named_training_rows = uses_auto_tuning && parameters.training_metrics == true;
  if (has_named_training_rows)
    named_subsets.push_back({"training", &input, full_subset.clone(input)});
  for (const auto& [name, eval_input] : hooks.named_inputs)
    named_subsets.push_back({name, &eval_input, bin_eval_input(eval_input)});

  Objective objective = make_objective(loss, parameters, full_subset.label_info, hooks);
  const LossTraits traits = objective.get_traits(full_subset.label_info);
  if (init_model != nullptr) check_init_model(*init_model, traits, input, init_argument_name);
  std::vector<Metric> metrics =
      resolve_metrics(parameters, objective, full_subset.label_info, hooks);
  return {.full_subset = std::move(full_subset),
          .validation_subset = std::move(validation_subset),
          .named_subsets = std::move(named_subsets),
          .objective = std::move(objective),
          .metrics = std::move(metrics),
          .evaluates_training_rows =
              !has_named_training_rows &&
              parameters.training_metrics.value_or(parameters.metric != ParameterValue()),
          .uses_auto_tuning = uses_auto_tuning,
          .has_monotonic_constraints = parameters.monotonic_cst != ParameterValue(),
          .prepared_model = std::move(prepared_model),
          .init_model = init_model};
}

void describe_model(Model& model, const TrainingInput& input, const PreparedFit& fit) {
  model.classes = input.class_names;
  model.classes.is_multilabel = input.class_count > 0 && input.labels.size() > 1;
  std::ranges::copy(make_objective_metadata(fit.objective),
                    std::inserter(model.metadata, model.metadata.begin()));
  if (fit.has_monotonic_constraints) model.metadata.push_back({"is_monotonic", "True"});
  if (fit.init_model != nullptr) inherit_input_conventions(*fit.init_model, model);
}

Objective make_objective(const LossDescriptor& loss, const BoostingParameters& parameters,
                         const LabelInfo& label_info, const BoostingHooks& hooks) {
  if (loss.is_custom && !hooks.custom_loss && hooks.compiled_loss.function == nullptr)
    throw_input_error(ErrorArgument{"loss"},
                      "='custom' needs a gradient function: pass the function as loss");
  Objective objective{loss, make_loss_options(loss, parameters, label_info)};
  objective.options.gradient_function = hooks.custom_loss;
  objective.options.compiled_callback = hooks.compiled_loss;
  return objective;
}

void check_validation_input(const TrainingInput& input, const TrainingInput& validation_input,
                            const BoostingParameters& parameters) {
  check_eval_input(input, validation_input, find_loss(parameters.loss, input.task), "_val");
  if (parameters.validation_fraction)
    throw_input_error(ErrorArgument{"validation_fraction"},
                      " has no effect when X_val is given: remove one of them");
}

TrainingResult train_gradient_boosting(const TrainingInput& input,
                                       const TrainingInput* validation_input,
                                       const BoostingParameters& parameters,
                                       const BoostingHooks& hooks) {
  check_fit_support(input, validation_input, parameters, hooks);
  std::optional<std::chrono::steady_clock::time_point> cluster_deadline;
  if (input.row_distribution && parameters.time_limit) {
    const std::chrono::duration<double> limit(
        std::min(*parameters.time_limit, kMaxTimeLimitSeconds));
    cluster_deadline = std::chrono::steady_clock::now() +
                       std::chrono::duration_cast<std::chrono::nanoseconds>(limit);
  }
  const auto train = [&](ThreadPool& pool) {
    const std::unique_ptr<BackendFactory> device_factory = make_backend_factory(parameters.device);
    const BackendFactory& backend_factory =
        hooks.backend_factory != nullptr ? *hooks.backend_factory : *device_factory;
    const ExecutionContext context{.pool = pool,
                                   .backend_factory = backend_factory,
                                   .timer = hooks.phase_timer,
                                   .cluster_deadline = cluster_deadline};
    return train_in_context(input, validation_input, parameters, hooks, context);
  };
  return run_with_thread_pool(parameters, hooks.cancellation_callback, train,
                              /*enforces_time_limit=*/!cluster_deadline);
}

}  // namespace gbdt
