#include "learner/training_session.hpp"

#include <algorithm>

#include "boosting/early_stopping.hpp"
#include "learner/backend_factory.hpp"
#include "learner/fit_thread_pool.hpp"
#include "learner/init_model.hpp"

namespace gbdt {
namespace {

BoostingParameters check_session_parameters(const TrainingInput& input,
                                            BoostingParameters parameters,
                                            const BoostingHooks& hooks) {
  check_fit_support(input, nullptr, parameters, hooks);
  if (!parameters.n_estimators) {
    throw_input_error(ErrorArgument{"n_estimators"},
                      " must be an integer in a training session, where it is the round limit");
  }
  const auto reject_if = [](bool is_set, const char* name) {
    if (is_set)
      throw_input_error(ErrorArgument{name},
                        " cannot be used in a training session, whose caller runs each round");
  };
  reject_if(parameters.n_iter_no_change.has_value(), "n_iter_no_change");
  reject_if(parameters.validation_fraction.has_value(), "validation_fraction");
  reject_if(requests_holdout(parameters), "early_stopping");
  reject_if(!input.splits.empty(), "cv");
  reject_if(parameters.checkpoint_path.has_value(), "checkpoint_path");
  reject_if(parameters.time_limit.has_value(), "time_limit");
  reject_if(parameters.log_period.has_value(), "log_period");
  inherit_vector_leaves(hooks.init_model, parameters);
  if (!hooks.is_warm_start) shift_learning_rate_schedule(hooks.init_model, parameters);
  return parameters;
}

}  // namespace

TrainingSession::TrainingSession(const TrainingInput& input, BoostingParameters parameters,
                                 const BoostingHooks& hooks)
    : input_(input),
      parameters_(check_session_parameters(input, std::move(parameters), hooks)),
      pool_(get_fit_thread_count(parameters_), hooks.cancellation_callback),
      backend_factory_(make_backend_factory(parameters_.device)),
      context_{.pool = pool_, .backend_factory = *backend_factory_},
      fit_(prepare_fit(input, nullptr, parameters_, hooks, context_)),
      folds_(make_folds(input, std::move(fit_.full_subset), {}, std::nullopt, pool_)),
      loop_config_{.max_rounds = static_cast<size_t>(parameters_.n_estimators.value_or(0)),
                   .early_stopping_rounds = std::nullopt,
                   .metrics = {},
                   .includes_init_rounds = hooks.is_warm_start,
                   .named_subsets = fit_.named_subsets,
                   .evaluates_training_rows = fit_.evaluates_training_rows},
      loop_(std::make_unique<BoostingLoop>(folds_, fit_.objective, parameters_, loop_config_,
                                           fit_.init_model, context_)) {}

bool TrainingSession::train_round() {
  throw_if_unusable();
  if (progress().round_count == progress().max_rounds) {
    throw_input_error(ErrorArgument{"n_estimators"}, "=", progress().max_rounds,
                      " is the round limit, and the session has reached it");
  }
  is_interrupted_ = true;
  const bool has_split = loop_->run_round();
  is_interrupted_ = false;
  return has_split;
}

EvalSet& TrainingSession::find_eval_set(std::string_view name) {
  throw_if_unusable();
  const std::span<EvalSet> eval_sets = loop_->eval_sets();
  const auto eval_set = std::ranges::find(eval_sets, name, &EvalSet::name);
  if (eval_set != eval_sets.end()) return *eval_set;
  throw_input_error("the session has no evaluation set called '", name, "': ",
                    name == "training" ? "set training_metrics=True" : "pass it in eval_sets");
}

Model TrainingSession::build_model() const {
  Model model = loop_->build_model();
  describe_model(model, input_, fit_);
  return model;
}

bool TrainingSession::is_in_forked_child() const {
  return platform::get_process_id() != process_id_;
}

void TrainingSession::throw_if_unusable() const {
  if (is_in_forked_child())
    throw_input_error(
        "a training session cannot be used in a forked child: continue from its model in a new "
        "session");
  if (is_interrupted_)
    throw_input_error(
        "a round of this session has failed, so its scores are invalid: continue from its model in "
        "a new session");
}

}  // namespace gbdt
