// Trains one booster per cross-validation fold in lockstep, and combines them into one model that
// averages their raw scores. A fit without cross-validation is the case of one fold.
#pragma once

#include "boosting/booster.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {

class CVBooster {
 public:
  // `init_model` may be null, and must be null if there are several folds.
  // `evaluates_training_rows` is ignored if there are several folds.
  CVBooster(const CVFolds& folds, std::span<const NamedSubset> named_subsets,
            bool evaluates_training_rows, const Objective& objective,
            const BoostingParameters& parameters, const Model* init_model,
            const ExecutionContext& context);

  size_t fold_count() const { return fold_boosters_.size(); }
  const LossTraits& traits() const { return fold_boosters_.front()->booster.traits(); }
  size_t trees_per_round() const {
    return fold_count() * fold_boosters_.front()->booster.trees_per_round();
  }

  // The validation set is first, if there is one, and the named subsets are last. With several
  // folds, the validation set has each row's out-of-fold scores, and a named subset has the mean
  // scores of the folds.
  std::span<EvalSet> eval_sets();

  std::vector<Tree> release_init_trees() {
    return fold_boosters_.front()->booster.release_init_trees();
  }

  // Fits one round in every fold and adds the trees to the scores. Returns the trees by fold.
  std::vector<Tree> fit_round(size_t round);

  Model build_model(std::vector<Tree> trees) const;

 private:
  struct FoldBooster {
    FoldBooster(const BinnedSubset& training_subset, std::span<const EvalSubset> eval_subsets,
                const Objective& objective, const BoostingParameters& base_parameters,
                size_t fold_index, const Model* init_model, const ExecutionContext& context,
                size_t thread_count);

    NestedThreadPool nested_pool;
    BoostingParameters parameters;
    Booster booster;
  };

  template <class Function>
  void for_each_fold(const Function& function);
  void add_combined_eval_set(std::string name, const LabelInfo& label_info,
                             const Objective& objective);
  void gather_oof_scores(size_t fold_index);
  void average_named_scores();

  ThreadPool& pool_;
  bool is_fold_parallel_;
  std::vector<std::unique_ptr<FoldBooster>> fold_boosters_;
  std::vector<size_t> oof_offsets_;  // by fold: its first row in the out-of-fold scores
  // Empty for a single fold. Otherwise the out-of-fold set, followed by the named subsets.
  std::deque<HostScores> combined_scores_;
  std::vector<EvalSet> combined_eval_sets_;
};

}  // namespace gbdt
