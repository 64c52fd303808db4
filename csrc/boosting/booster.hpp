// The state of one boosted ensemble between rounds: its loss, its back end and its tree trainers.
#pragma once

#include <memory>
#include <vector>

#include "boosting/eval_set.hpp"
#include "boosting/execution_context.hpp"
#include "boosting/tree_trainer.hpp"
#include "loss/objective.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt {

class CoarseGridPlanner;
class LinearLeafFitter;
class TreeDropout;
struct LinearLeaves;

// Rows whose scores a Booster maintains for an EvalSet.
struct EvalSubset {
  std::string name;
  const BinnedSubset& subset;
};

class Booster {
 public:
  // Estimates the base scores, or continues training `init_model` if that is not null.
  Booster(const BinnedSubset& training_subset, std::span<const EvalSubset> eval_subsets,
          const Objective& objective, const BoostingParameters& parameters, const Model* init_model,
          const ExecutionContext& context);
  ~Booster();

  const LossTraits& traits() const { return loss_->traits(); }
  size_t trees_per_round() const { return tree_config_.trees_per_round(); }

  // In the order of `eval_subsets`.
  std::span<EvalSet> eval_sets() { return eval_sets_; }

  // Moves out the trees of `init_model`. Call it once.
  std::vector<Tree> release_init_trees() { return std::move(init_trees_); }

  // Fits the trees of one round and adds them to the scores. The first call also adds the linear
  // term.
  std::vector<Tree> fit_round(size_t round);

  // With DART, later rounds scale the trees that fit_round() returned. Returns the factor of each
  // tree as of `round_count` completed rounds, or an empty vector without DART.
  std::vector<double> compute_tree_scales(size_t round_count) const;

  // The components of the model. The supervised nodes depend on this booster's labels, and follow
  // the nodes of the base model.
  Model make_base_model() const { return {*schema_, training_subset_.derived_nodes}; }
  const std::vector<Node>& supervised_nodes() const { return supervised_nodes_; }
  const std::optional<LinearNode>& get_linear_term() const { return linear_term_; }
  const LinearLeaves* get_linear_leaves() const;  // null without `linear_leaves`
  const std::vector<double>& base_scores() const { return base_scores_; }
  bool has_offset() const { return !loss_->label_info().offsets.empty(); }

 private:
  // A dataset on the host, before the back end takes it.
  struct InitialDataset {
    ScoredDataset dataset;
    const TableView& raw_table;
    TableView linear_scores{};  // the linear term's outputs
  };

  struct InitialEvalSet {
    std::string name;
    std::unique_ptr<Loss> loss;
    InitialDataset data;
  };

  // Fits some of a round's trees on a subset of the threads, concurrently with other tree workers.
  struct TreeWorker {
    TreeWorker(const TreeInputs& inputs, ThreadPool& parent_pool, size_t thread_count)
        : nested_pool(parent_pool, thread_count), trainer(inputs, nested_pool.get_pool()) {}

    NestedThreadPool nested_pool;
    TreeTrainer trainer;
  };

  void validate_parameters(const ColumnConstraints& constraints,
                           const EnsembleNode* init_ensemble) const;
  std::vector<InitialEvalSet> fit_supervised_features(std::span<const EvalSubset> eval_subsets,
                                                      const Objective& objective,
                                                      const Model* init_model,
                                                      InitialDataset& training);
  void create_backend(InitialDataset training, std::vector<InitialEvalSet> eval_sets,
                      const Objective& objective);
  void create_tree_workers();
  void create_grid_planner(std::span<const FeatureIndex> coarse_candidates);
  // Calls function(tree_index, trainer) for each tree of a round, concurrently if there are several
  // tree workers.
  void for_each_tree(const std::function<void(size_t, TreeTrainer&)>& function);
  void drop_trees(size_t round);
  void start_round(uint64_t round_seed);

  const BoostingParameters& parameters_;
  ExecutionContext context_;
  const BinnedSubset& training_subset_;
  std::shared_ptr<const Schema> schema_;
  std::optional<LabelInfo> clipped_labels_;
  std::unique_ptr<Loss> loss_;

  std::vector<double> base_scores_;
  std::vector<Node> supervised_nodes_;
  std::optional<LinearNode> linear_term_;
  std::vector<Tree> init_trees_;

  TreeConfig tree_config_;
  std::unique_ptr<TreeConstraints> constraints_;
  std::unique_ptr<HostPlugin> plugin_;  // may be null
  std::unique_ptr<TreeCheckpoint> checkpoint_;
  bool has_custom_loss_ = false;
  std::unique_ptr<BoostingBackend> backend_;
  std::unique_ptr<CoarseGridPlanner> grid_planner_;       // null if every round is exact
  std::unique_ptr<TreeDropout> dropout_;                  // null without DART
  std::unique_ptr<LinearLeafFitter> linear_leaf_fitter_;  // null without `linear_leaves`
  std::vector<EvalSet> eval_sets_;
  // The linear term's outputs for each dataset, and the scores to which the first round adds them.
  std::vector<std::pair<TableView, DatasetScores*>> pending_linear_scores_;
  std::vector<std::unique_ptr<TreeWorker>> tree_workers_;
};

}  // namespace gbdt
