// A fit that the caller advances one round at a time. The bins and the scores persist between
// rounds, and metrics are computed only on request.
#pragma once

#include "learner/gradient_boosting.hpp"
#include "runtime/platform.hpp"

namespace gbdt {

// It is not thread-safe. After an exception in train_round(), only the completed rounds and their
// model are valid.
class TrainingSession {
 public:
  // `input`, and everything that `hooks` refers to, must outlive the session. `n_estimators` is the
  // round limit.
  TrainingSession(const TrainingInput& input, BoostingParameters parameters,
                  const BoostingHooks& hooks);

  const TrainingProgress& progress() const { return loop_->progress(); }
  std::span<const Metric> metrics() const { return skip_robust_loss(fit_.metrics); }
  ThreadPool& pool() { return pool_; }

  // Returns whether any of the round's trees has a split.
  bool train_round();
  // Throws InputError for an unknown name.
  EvalSet& find_eval_set(std::string_view name);
  Model build_model() const;

  // Whether this is a copy in a forked child. The pool's threads do not exist there, so the child
  // may only build the model, and must not destroy the session.
  bool is_in_forked_child() const;

 private:
  void throw_if_unusable() const;

  const TrainingInput& input_;
  BoostingParameters parameters_;
  ThreadPool pool_;
  std::unique_ptr<BackendFactory> backend_factory_;
  ExecutionContext context_;
  PreparedFit fit_;
  CVFolds folds_;
  LoopConfig loop_config_;
  std::unique_ptr<BoostingLoop> loop_;
  bool is_interrupted_ = false;
  int process_id_ = platform::get_process_id();
};

}  // namespace gbdt
