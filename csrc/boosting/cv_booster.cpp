#include "boosting/cv_booster.hpp"

#include <algorithm>

#include "boosting/linear_leaf_nodes.hpp"
#include "runtime/assert.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

bool should_parallelize_folds(const CVFolds& folds, const Objective& objective,
                              const ExecutionContext& context) {
  // A gradient function must be called on the thread that started the fit.
  if (objective.options.gradient_function) return false;
  if (context.pool.size() == 1 || folds.subsets.size() == 1) return false;
  return context.backend_factory.should_parallelize_folds(
      folds.subsets.front().training.dataset.matrix, folds.oof_labels.row_distribution,
      folds.subsets.size(), context.pool.size());
}

// Gives each fold after the first a different seed.
BoostingParameters make_fold_parameters(BoostingParameters parameters, size_t fold_index) {
  if (fold_index > 0) {
    parameters.random_state =
        static_cast<int64_t>(derive_seed(parameters.random_state, ~fold_index) >> 1);
  }
  return parameters;
}

// Appends `terms` to `model`, followed by a node that adds each term divided by `fold_count` to the
// ensemble's outputs. Returns that node's slots.
std::vector<SlotIndex> add_linear_terms(Model& model, std::vector<SlotIndex> ensemble_slots,
                                        std::vector<LinearNode> terms, size_t fold_count) {
  const size_t output_count = ensemble_slots.size();
  std::vector<SlotIndex> inputs = std::move(ensemble_slots);
  for (LinearNode& term : terms)
    std::ranges::copy(model.add_node(std::move(term)), std::back_inserter(inputs));
  std::vector<double> weights(output_count * inputs.size());
  for (size_t j = 0; j < inputs.size(); ++j) {
    weights[j % output_count * inputs.size() + j] =
        j < output_count ? 1 : 1 / static_cast<double>(fold_count);
  }
  return model.add_node(LinearNode::make_weighted_sum(inputs, std::move(weights)));
}

}  // namespace

CVBooster::FoldBooster::FoldBooster(const BinnedSubset& training_subset,
                                    std::span<const EvalSubset> eval_subsets,
                                    const Objective& objective,
                                    const BoostingParameters& base_parameters, size_t fold_index,
                                    const Model* init_model, const ExecutionContext& context,
                                    size_t thread_count)
    : nested_pool(context.pool, thread_count),
      parameters(make_fold_parameters(base_parameters, fold_index)),
      booster(training_subset, eval_subsets, objective, parameters, init_model,
              context.with_pool(nested_pool.get_pool())) {}

template <class Function>
void CVBooster::for_each_fold(const Function& function) {
  if (is_fold_parallel_) {
    pool_.parallel_for(fold_count(), [&](size_t fold_index, size_t) { function(fold_index); });
  } else {
    for (size_t fold_index = 0; fold_index < fold_count(); ++fold_index) function(fold_index);
  }
}

CVBooster::CVBooster(const CVFolds& folds, std::span<const NamedSubset> named_subsets,
                     bool evaluates_training_rows, const Objective& objective,
                     const BoostingParameters& parameters, const Model* init_model,
                     const ExecutionContext& context)
    : pool_(context.pool),
      is_fold_parallel_(should_parallelize_folds(folds, objective, context)),
      fold_boosters_(folds.subsets.size()) {
  GBDT_ASSERT(fold_count() == 1 || (fold_count() > 1 && init_model == nullptr));
  for_each_fold([&](size_t fold_index) {
    const auto& [training, validation] = folds.subsets[fold_index];
    std::vector<EvalSubset> eval_subsets;
    if (validation) eval_subsets.push_back({"validation", *validation});
    // These scores are separate from those that the trees are fitted to, so that the training
    // metrics match those of predict().
    if (evaluates_training_rows && fold_count() == 1)
      eval_subsets.push_back({"training", training});
    for (const NamedSubset& named : named_subsets)
      eval_subsets.push_back({named.name, named.subset});
    BoostingParameters fold_parameters = parameters;
    if (!folds.random_cuts.empty()) fold_parameters.random_cuts = folds.random_cuts[fold_index];
    fold_boosters_[fold_index] = std::make_unique<FoldBooster>(
        training, eval_subsets, objective, fold_parameters, fold_index, init_model, context,
        is_fold_parallel_ ? pool_.size() / fold_count() : pool_.size());
  });
  if (fold_count() == 1) return;
  oof_offsets_ = folds.oof_offsets;
  add_combined_eval_set("validation", folds.oof_labels, objective);
  for (const NamedSubset& named : named_subsets)
    add_combined_eval_set(named.name, named.subset.label_info, objective);
  for (size_t fold_index = 0; fold_index < fold_count(); ++fold_index) {
    gather_oof_scores(fold_index);
  }
  average_named_scores();
}

void CVBooster::add_combined_eval_set(std::string name, const LabelInfo& label_info,
                                      const Objective& objective) {
  HostScores& scores =
      combined_scores_.emplace_back(ScoreMatrix(label_info.row_count, traits().output_count));
  combined_eval_sets_.emplace_back(std::move(name), objective,
                                   objective.make_evaluation_loss(label_info), scores);
}

void CVBooster::average_named_scores() {
  for (size_t set_index = 1; set_index < combined_eval_sets_.size(); ++set_index) {
    std::vector<const ScoreMatrix*> fold_scores;
    fold_scores.reserve(fold_count());
    for (const std::unique_ptr<FoldBooster>& fold : fold_boosters_)
      fold_scores.push_back(&fold->booster.eval_sets()[set_index].get_host_scores());
    ScoreMatrix& mean_scores = combined_scores_[set_index].matrix();
    pool_.parallel_for_blocks(combined_eval_sets_[set_index].row_count(), [&](IndexRange block) {
      for (size_t k = 0; k < mean_scores.output_count(); ++k) {
        double* means = mean_scores.data_at(k, block.begin);
        std::fill_n(means, block.size(), 0);
        for (const ScoreMatrix* scores : fold_scores) {
          const double* values = scores->data_at(k, block.begin);
          for (size_t i = 0; i < block.size(); ++i) means[i] += values[i];
        }
        for (size_t i = 0; i < block.size(); ++i) means[i] /= static_cast<double>(fold_count());
      }
    });
  }
}

void CVBooster::gather_oof_scores(size_t fold_index) {
  EvalSet& validation = fold_boosters_[fold_index]->booster.eval_sets().front();
  copy_score_rows(validation.get_host_scores(), validation.row_count(),
                  combined_scores_.front().matrix(), oof_offsets_[fold_index],
                  fold_boosters_[fold_index]->nested_pool.get_pool());
}

std::span<EvalSet> CVBooster::eval_sets() {
  return fold_count() > 1 ? std::span(combined_eval_sets_)
                          : fold_boosters_.front()->booster.eval_sets();
}

std::vector<Tree> CVBooster::fit_round(size_t round) {
  std::vector<Tree> trees(trees_per_round());
  for_each_fold([&](size_t fold_index) {
    std::vector<Tree> fold_trees = fold_boosters_[fold_index]->booster.fit_round(round);
    std::ranges::move(fold_trees, &trees[fold_index * fold_trees.size()]);
    if (fold_count() > 1) gather_oof_scores(fold_index);
  });
  average_named_scores();
  return trees;
}

Model CVBooster::build_model(std::vector<Tree> trees) const {
  Model model = fold_boosters_.front()->booster.make_base_model();
  const size_t shared_slot_count = model.slot_count();
  EnsembleNode ensemble{std::vector<double>(traits().output_count), std::move(trees),
                        static_cast<double>(fold_count())};
  const std::vector<double>& first_base_scores = fold_boosters_.front()->booster.base_scores();
  const size_t trees_per_fold = trees_per_round() / fold_count();
  std::vector<LinearNode> linear_terms;
  for (size_t fold_index = 0; fold_index < fold_count(); ++fold_index) {
    const Booster& booster = fold_boosters_[fold_index]->booster;
    // The slots of this fold's supervised nodes follow those of the previous folds.
    const size_t slot_shift = model.slot_count() - shared_slot_count;
    const auto shift_slot = [shared_slot_count, slot_shift](SlotIndex& slot) {
      if (slot >= shared_slot_count) slot += slot_shift;
    };
    std::ranges::copy(booster.supervised_nodes(), std::back_inserter(model.nodes));
    if (const std::optional<LinearNode>& term = booster.get_linear_term();
        term && !ensemble.trees.empty()) {
      std::ranges::for_each(linear_terms.emplace_back(*term).inputs, shift_slot);
    }
    for (size_t first = fold_index * trees_per_fold; first < ensemble.trees.size();
         first += trees_per_round()) {
      for (Tree& tree : std::span(ensemble.trees).subspan(first, trees_per_fold)) {
        for (Tree::Split& split : tree.splits) shift_slot(split.slot);
      }
    }
    const std::vector<double> scales =
        booster.compute_tree_scales(ensemble.trees.size() / trees_per_round());
    for (size_t i = 0; i < scales.size(); ++i) {
      const size_t first = i / trees_per_fold * trees_per_round() + fold_index * trees_per_fold;
      for (double& value : ensemble.trees[first + i % trees_per_fold].values) value *= scales[i];
    }
    for (size_t k = 0; k < ensemble.output_count(); ++k) {
      ensemble.base_scores[k] += booster.base_scores()[k] - first_base_scores[k];
    }
  }
  if (ensemble.trees.empty()) ensemble.divisor = 1;
  // Base scores are averaged relative to the first fold's, so a constant target is predicted
  // exactly.
  for (size_t k = 0; k < ensemble.output_count(); ++k) {
    ensemble.base_scores[k] =
        (first_base_scores[k] + ensemble.base_scores[k] / static_cast<double>(fold_count())) *
        ensemble.divisor;
  }
  const LinearLeaves* linear_leaves = fold_boosters_.front()->booster.get_linear_leaves();
  GBDT_ASSERT(linear_leaves == nullptr || fold_count() == 1);
  std::vector<SlotIndex> raw_score_slots =
      linear_leaves != nullptr ? add_linear_leaf_nodes(std::move(ensemble), *linear_leaves, model)
                               : model.add_node(std::move(ensemble));
  if (!linear_terms.empty()) {
    raw_score_slots =
        add_linear_terms(model, std::move(raw_score_slots), std::move(linear_terms), fold_count());
  }
  model.add_node(LinkNode{traits().link, std::move(raw_score_slots),
                          fold_boosters_.front()->booster.has_offset()});
  return model;
}

}  // namespace gbdt
