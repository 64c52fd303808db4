#include "boosting/booster.hpp"

#include <algorithm>
#include <utility>

#include "boosting/coarse_grid_planner.hpp"
#include "boosting/linear_leaf_fitter.hpp"
#include "boosting/tree_dropout.hpp"
#include "distributed/cluster_deadline.hpp"
#include "features/supervised_features.hpp"
#include "features/warm_start.hpp"
#include "loss/loss_support.hpp"
#include "loss/softmax.hpp"
#include "params/feature_constraints.hpp"
#include "runtime/assert.hpp"
#include "runtime/error.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// These values seed random streams. Stream 0 samples the holdout.
enum BoosterStream : uint8_t {
  kRoundStream = 1,
  kTargetEncodingStream,
  kPluginStream,
  kDropoutStream
};

// A derived slot is not monotone, and joins the interaction groups of its first input.
void extend_constraints_to_derived_slots(ColumnConstraints& constraints, Model model,
                                         std::span<const Node> supervised_nodes) {
  model.nodes.insert(model.nodes.end(), supervised_nodes.begin(), supervised_nodes.end());
  const std::vector<ColumnIndex> source_columns = model.get_source_columns();
  if (!constraints.monotone_directions.empty()) {
    constraints.monotone_directions.resize(source_columns.size());
  }
  for (std::vector<ColumnIndex>& group : constraints.interaction_groups) {
    for (SlotIndex slot = model.column_count(); slot < source_columns.size(); ++slot) {
      if (std::ranges::count(group, source_columns[slot]) > 0) group.push_back(slot);
    }
  }
}

void check_sketch_support(const Loss& loss, size_t sketch_size) {
  const size_t class_count = loss.label_info().class_count;
  if (dynamic_cast<const SoftmaxLoss*>(&loss) == nullptr || class_count == 0) {
    throw_input_error(ErrorArgument{"sketch_size"},
                      " requires loss='log_loss' and at least 3 classes");
  }
  if (sketch_size >= class_count) {
    throw_input_error(ErrorArgument{"sketch_size"}, " must be below the number of classes (",
                      class_count, "), not ", sketch_size,
                      ". To search on all classes, pass vector_leaves=True instead");
  }
}

TreeDropout::AddTreeToScores bind_score_update(TreeTrainer& trainer) {
  return [&trainer](const Tree& tree, std::span<const BinnedSplit> splits) {
    trainer.add_tree_to_scores(tree, splits, {});
  };
}

}  // namespace

Booster::Booster(const BinnedSubset& training_subset, std::span<const EvalSubset> eval_subsets,
                 const Objective& objective, const BoostingParameters& parameters,
                 const Model* init_model, const ExecutionContext& context)
    : parameters_(parameters),
      context_(context),
      training_subset_(training_subset),
      schema_(training_subset.dataset.schema) {
  const ScopedPhase phase(context.timer, Phase::booster_setup);
  const LabelInfo& label_info = training_subset_.label_info;
  if (!objective.label_clips.empty()) {
    clipped_labels_ = clip_labels(label_info, objective.label_clips, context.pool);
  }
  loss_ = objective.descriptor.make_loss(clipped_labels_ ? *clipped_labels_ : label_info,
                                         objective.options);
  InitialDataset training{{training_subset_.dataset.matrix,
                           allocate_scores(label_info.row_count, traits().output_count)},
                          training_subset_.raw_table};
  ColumnConstraints constraints = make_column_constraints(*schema_, parameters);
  const EnsembleNode* init_ensemble = get_init_ensemble(init_model);
  validate_parameters(constraints, init_ensemble);

  const BaseScore base_score =
      fit_base_score(*loss_, init_ensemble != nullptr ? &init_ensemble->base_scores : nullptr,
                     training.dataset.scores, context.pool);
  base_scores_ = base_score.scores;
  std::vector<InitialEvalSet> eval_sets =
      fit_supervised_features(eval_subsets, objective, init_model, training);

  if (!constraints.monotone_directions.empty() || !constraints.interaction_groups.empty()) {
    extend_constraints_to_derived_slots(constraints, make_base_model(), supervised_nodes_);
  }
  constraints_ =
      std::make_unique<TreeConstraints>(training.dataset.matrix.features(), std::move(constraints));
  tree_config_ =
      make_tree_config(parameters, label_info.row_distribution.global_row_count(), base_score);
  // The leaf values of these losses are not the Newton steps that the split gains assume.
  if (loss_->get_leaf_quantile(0)) tree_config_.limits.value_bounds = {};
  const std::vector<FeatureIndex> coarse_candidates = select_coarse_candidates(
      parameters, training.dataset.matrix, label_info.row_distribution, context.pool);
  training.dataset.matrix.densify_features(coarse_candidates);
  tree_config_.has_coarse_rounds = !coarse_candidates.empty();
  plugin_ = make_host_plugin({.parameters = parameters,
                              .config = tree_config_,
                              .loss = *loss_,
                              .initial_scores = training.dataset.scores,
                              .base_score = base_score,
                              .is_warm_start = init_model != nullptr,
                              .seed = derive_seed(parameters.random_state, kPluginStream)});
  checkpoint_ = std::make_unique<TreeCheckpoint>(training.dataset.matrix.features(), label_info);
  has_custom_loss_ = objective.descriptor.is_custom;
  if (context.checkpoint_file != nullptr) {
    checkpoint_->attach_file(*context.checkpoint_file, parameters, training.dataset,
                             training.linear_scores, loss_->label_info());
  }
  if (parameters.linear_leaves) {
    linear_leaf_fitter_ = std::make_unique<LinearLeafFitter>(*schema_, *loss_, base_score,
                                                             tree_config_.split.l2, context.pool);
  }
  create_backend(std::move(training), std::move(eval_sets), objective);
  create_tree_workers();
  if (tree_config_.has_coarse_rounds) create_grid_planner(coarse_candidates);
  if (parameters.has_dropout()) {
    dropout_ = std::make_unique<TreeDropout>(parameters, trees_per_round(),
                                             init_trees_.size() / trees_per_round());
  }
}

Booster::~Booster() = default;

void Booster::validate_parameters(const ColumnConstraints& constraints,
                                  const EnsembleNode* init_ensemble) const {
  const LossTraits& loss_traits = traits();
  const size_t tree_output_count =
      parameters_.vector_leaves == true || parameters_.sketch_size ? loss_traits.output_count : 1;
  if (parameters_.sketch_size) check_sketch_support(*loss_, *parameters_.sketch_size);
  if (!constraints.monotone_directions.empty()) {
    check_monotone_support(loss_traits);
    if (tree_output_count > 1)
      throw_input_error(ErrorArgument{"monotonic_cst"}, " cannot hold with vector_leaves=True");
  }
  if (parameters_.min_hessian_leaf > 0 && tree_output_count > 1) {
    throw_input_error(ErrorArgument{"min_hessian_leaf"}, " cannot be used with ",
                      parameters_.sketch_size ? "sketch_size" : "vector_leaves=True",
                      ", because a leaf has a hessian for each output: use min_samples_leaf");
  }
  check_offset_support(*loss_);
  if (init_ensemble != nullptr && (init_ensemble->output_count() != loss_traits.output_count ||
                                   (!init_ensemble->trees.empty() &&
                                    init_ensemble->trees[0].output_count != tree_output_count))) {
    throw_input_error(ErrorArgument{"warm_start"}, " needs the same number of outputs (",
                      init_ensemble->output_count(),
                      ") and the same vector_leaves as the previous fit");
  }
}

// Appends the supervised features to `training`, and returns the evaluation sets with the same
// features.
std::vector<Booster::InitialEvalSet> Booster::fit_supervised_features(
    std::span<const EvalSubset> eval_subsets, const Objective& objective, const Model* init_model,
    InitialDataset& training) {
  SupervisedFeatures features(
      training_subset_, training.dataset, *loss_, init_model, parameters_.get_learning_rate(),
      derive_seed(parameters_.random_state, kTargetEncodingStream), context_.pool);
  std::vector<InitialEvalSet> eval_sets;
  for (const auto& [name, subset] : eval_subsets) {
    std::unique_ptr<Loss> loss = objective.make_evaluation_loss(subset.label_info);
    InitialDataset data{{subset.dataset.matrix,
                         allocate_scores(subset.label_info.row_count, loss->traits().output_count)},
                        subset.raw_table};
    initialize_scores(data.dataset.scores, *loss, base_scores_, context_.pool);
    data.linear_scores = features.append_features(subset, data.dataset);
    eval_sets.push_back({name, std::move(loss), std::move(data)});
  }
  training.linear_scores = features.compute_training_linear_scores();
  linear_term_ = features.get_linear_term();
  supervised_nodes_ = features.nodes();
  init_trees_ = features.release_init_trees();
  return eval_sets;
}

void Booster::create_backend(InitialDataset training, std::vector<InitialEvalSet> eval_sets,
                             const Objective& objective) {
  // The back end takes each dataset, and a copy of its matrix shares the bins.
  const auto copy_matrix = [&](const InitialDataset& data) {
    return linear_leaf_fitter_ ? data.dataset.matrix : BinnedMatrix();
  };
  const auto register_scores = [&](InitialDataset& data, const BinnedMatrix& matrix,
                                   DatasetScores& scores) {
    pending_linear_scores_.emplace_back(std::move(data.linear_scores), &scores);
    if (linear_leaf_fitter_) linear_leaf_fitter_->add_dataset(matrix, data.raw_table, scores);
  };
  const BinnedMatrix training_matrix = copy_matrix(training);
  backend_ = context_.backend_factory.make_backend({.training = std::move(training.dataset),
                                                    .loss = *loss_,
                                                    .config = tree_config_,
                                                    .pool = context_.pool,
                                                    .timer = context_.timer});
  register_scores(training, training_matrix, backend_->get_training_scores());
  for (auto& [name, loss, data] : eval_sets) {
    const BinnedMatrix matrix = copy_matrix(data);
    DatasetScores& scores = backend_->add_eval_set(std::move(data.dataset));
    register_scores(data, matrix, scores);
    eval_sets_.emplace_back(std::move(name), objective, std::move(loss), scores);
  }
}

void Booster::create_tree_workers() {
  const BackendTraits backend_traits = backend_->get_traits();
  // for_each_tree() selects a worker by tree if there is one for each, and otherwise by thread.
  GBDT_ASSERT(backend_traits.concurrent_tree_count == 1 ||
              backend_traits.concurrent_tree_count == trees_per_round() ||
              backend_traits.concurrent_tree_count == context_.pool.size());
  const TreeInputs inputs{.config = tree_config_,
                          .loss = *loss_,
                          .constraints = *constraints_,
                          .backend = *backend_,
                          .checkpoint = *checkpoint_,
                          .plugin = plugin_.get(),
                          .timer = context_.timer};
  for (size_t i = 0; i < backend_traits.concurrent_tree_count; ++i) {
    tree_workers_.push_back(
        std::make_unique<TreeWorker>(inputs, context_.pool, backend_traits.threads_per_tree));
  }
}

void Booster::create_grid_planner(std::span<const FeatureIndex> coarse_candidates) {
  grid_planner_ = std::make_unique<CoarseGridPlanner>(backend_->get_features(), coarse_candidates);
  for (size_t end = trees_per_round(); end <= init_trees_.size(); end += trees_per_round()) {
    grid_planner_->record_round(std::span(init_trees_).first(end).last(trees_per_round()));
  }
}

void Booster::start_round(uint64_t round_seed) {
  if (const auto grid = grid_planner_ ? grid_planner_->take_changed_grid() : std::nullopt) {
    backend_->set_coarse_grid(*grid);
  }
  const ScopedPhase phase(context_.timer, Phase::gradients);
  for (const auto& [values, scores] : std::exchange(pending_linear_scores_, {})) {
    scores->add_columns(values, context_.pool);
  }
  std::optional<HostGradients> host_gradients;
  if (linear_leaf_fitter_) {
    host_gradients = linear_leaf_fitter_->compute_gradients();
  } else if (plugin_) {
    host_gradients =
        plugin_->compute_gradients(backend_->get_training_scores(), round_seed, context_.pool);
  }
  if (host_gradients) {
    backend_->set_host_gradients(*host_gradients);
  } else {
    backend_->prepare_loss_gradients();
  }
  checkpoint_->record_learning_rate(tree_config_.learning_rate);
  if (has_custom_loss_ && context_.checkpoint_file != nullptr) {
    checkpoint_->record_gradients(*loss_, backend_->get_training_scores().get_host_scores(),
                                  context_.pool);
  }
}

void Booster::for_each_tree(const std::function<void(size_t, TreeTrainer&)>& function) {
  const size_t tree_count = trees_per_round();
  const size_t trees_per_task = tree_workers_.size() > 1 ? 1 : tree_count;
  context_.pool.parallel_for(tree_count / trees_per_task, [&](size_t task_index,
                                                              size_t thread_index) {
    for (size_t i = task_index * trees_per_task; i < (task_index + 1) * trees_per_task; ++i) {
      function(i, tree_workers_[tree_workers_.size() == tree_count ? i : thread_index]->trainer);
    }
  });
}

void Booster::drop_trees(size_t round) {
  const uint64_t seed = derive_seed(derive_seed(parameters_.random_state, kDropoutStream), round);
  tree_config_.learning_rate *= dropout_->start_round(seed, tree_config_.learning_rate);
  for_each_tree([&](size_t tree_index, TreeTrainer& trainer) {
    dropout_->subtract_dropped_trees(tree_index, bind_score_update(trainer));
  });
}

std::vector<Tree> Booster::fit_round(size_t round) {
  if (const auto& deadline = context_.cluster_deadline) {
    check_cluster_deadline(*deadline, loss_->label_info().row_distribution);
  }
  const auto get_round_seed = [&](size_t round_index) {
    return derive_seed(derive_seed(parameters_.random_state, kRoundStream), round_index);
  };
  const uint64_t round_seed = get_round_seed(round);
  const uint64_t sample_seed = get_round_seed(round - round % parameters_.subsample_interval);
  tree_config_.learning_rate = parameters_.get_round_learning_rate(round);
  if (dropout_) drop_trees(round);
  start_round(round_seed);
  std::vector<FittedTree> fitted_trees(trees_per_round());
  for_each_tree([&](size_t tree_index, TreeTrainer& trainer) {
    fitted_trees[tree_index] =
        trainer.fit_tree(tree_index * tree_config_.output_count,
                         derive_seed(round_seed, tree_index), derive_seed(sample_seed, tree_index));
    if (dropout_) dropout_->restore_dropped_trees(tree_index, bind_score_update(trainer));
  });
  if (dropout_) dropout_->finish_round(fitted_trees);
  if (linear_leaf_fitter_) {
    const ScopedPhase phase(context_.timer, Phase::leaf_values);
    linear_leaf_fitter_->fit_slopes(fitted_trees, tree_config_.learning_rate);
  }
  std::vector<Tree> trees;
  trees.reserve(fitted_trees.size());
  for (FittedTree& fitted_tree : fitted_trees) trees.push_back(std::move(fitted_tree.tree));
  if (grid_planner_) grid_planner_->record_round(trees);
  return trees;
}

const LinearLeaves* Booster::get_linear_leaves() const {
  return linear_leaf_fitter_ ? &linear_leaf_fitter_->leaves() : nullptr;
}

std::vector<double> Booster::compute_tree_scales(size_t round_count) const {
  return dropout_ ? dropout_->compute_tree_scales(round_count) : std::vector<double>();
}

}  // namespace gbdt
