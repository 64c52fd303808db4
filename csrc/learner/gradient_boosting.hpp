// Trains a gradient-boosted model from unbinned input. This is the entry point of every binding.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

// An evaluation set whose metrics are recorded under `name`, and do not affect the model.
struct NamedInput {
  std::string name;
  TrainingInput input;
};

// All callbacks but `compiled_loss` run on the calling thread, and may throw to cancel the fit.
struct BoostingHooks {
  ThreadPool::CancellationCallback cancellation_callback;
  std::function<bool(const TrainingProgress&)> on_round_end;  // returns whether to stop
  GradientFunction custom_loss;                               // for loss="custom"
  CompiledLossCallback compiled_loss;  // an alternative to `custom_loss` that every thread calls
  std::vector<Metric> custom_metrics;  // the `metric` parameter may name these
  const Model* init_model = nullptr;   // the model to continue training; disables auto-tuning
  // Disables auto-tuning, and makes `n_estimators` include the rounds of `init_model`.
  bool is_warm_start = false;
  const BackendFactory* backend_factory = nullptr;  // if set, it overrides `device`
  PhaseTimer* phase_timer = nullptr;                // if set, receives the duration of each phase
  std::span<const NamedInput> named_inputs;
  // Receives the lines that `log_period` requests. If it is empty, they go to standard error.
  std::function<void(const std::string& line)> write_log_line;
};

// Resolves the options of `loss`, including the gradient function of a custom loss.
Objective make_objective(const LossDescriptor& loss, const BoostingParameters& parameters,
                         const LabelInfo& label_info, const BoostingHooks& hooks);

// Throws InputError if `validation_input` is invalid, or conflicts with `input` or `parameters`.
// Collective.
void check_validation_input(const TrainingInput& input, const TrainingInput& validation_input,
                            const BoostingParameters& parameters);

// Throws InputError if `parameters` conflict, or if their device does not support an input.
void check_fit_support(const TrainingInput& input, const TrainingInput* validation_input,
                       const BoostingParameters& parameters, const BoostingHooks& hooks);

// The validated and binned input of a fit.
struct PreparedFit {
  BinnedSubset full_subset;
  std::optional<BinnedSubset> validation_subset;
  std::vector<NamedSubset> named_subsets;
  Objective objective;
  std::vector<Metric> metrics;
  bool evaluates_training_rows;
  bool uses_auto_tuning;
  bool has_monotonic_constraints;
  std::unique_ptr<Model> prepared_model;  // owns `init_model`, unless that is a warm start's
  const Model* init_model;                // may be null
};

// `validation_input` may be null. Collective.
PreparedFit prepare_fit(const TrainingInput& input, const TrainingInput* validation_input,
                        const BoostingParameters& parameters, const BoostingHooks& hooks,
                        const ExecutionContext& context);

// Stores the classes of `input`, the loss, and the input conventions of an initial model in
// `model`.
void describe_model(Model& model, const TrainingInput& input, const PreparedFit& fit);

// `validation_input` may be null.
TrainingResult train_gradient_boosting(const TrainingInput& input,
                                       const TrainingInput* validation_input,
                                       const BoostingParameters& parameters,
                                       const BoostingHooks& hooks);

}  // namespace gbdt
