#include "learner/adaboost.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cart/cart_tree.hpp"
#include "learner/fit_thread_pool.hpp"
#include "runtime/assert.hpp"
#include "runtime/random.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

// Row weights are stored as logarithms, and clamped to this value relative to the largest, so that
// they stay finite and positive at any learning_rate.
constexpr double kMinLogWeight = -60;

// Replaces each of `errors`, which are in [0, 1], with its AdaBoost.R2 loss. The linear loss is the
// error itself.
void apply_adaboost_loss(std::string_view loss_name, std::span<double> errors) {
  if (loss_name == "square") {
    for (double& error : errors) error *= error;
  } else if (loss_name == "exponential") {
    for (double& error : errors) error = -error;
    get_kernels<MathKernels>().exp(errors.data(), errors.size());
    for (double& error : errors) error = 1 - error;
  }
}

class AdaBoostLoop {
 public:
  AdaBoostLoop(const LabelInfo& label_info, const AdaBoostParameters& parameters)
      : label_info_(label_info),
        parameters_(parameters),
        labels_(label_info.row_count),
        log_weights_(label_info.row_count, 0.0),
        weights_(label_info.row_count),
        losses_(label_info.row_count) {
    if (label_info.labels.size() != 1) {
      throw_input_error("AdaBoost supports one target, but y has ", label_info.labels.size(),
                        " columns");
    }
    label_info.labels[0].read({0, label_info.row_count}, labels_.data());
  }

  AdaBoostHistory run_rounds(const FitBaseEstimator& fit_estimator, ThreadPool& pool) {
    try {
      while (std::ssize(history_.estimator_weights) < parameters_.n_estimators &&
             run_round(fit_estimator))
        pool.throw_if_cancelled();
    } catch (const DeadlineExceeded&) {
      if (history_.estimator_weights.empty()) throw;
    }
    return std::move(history_);
  }

 private:
  // The mean of weights_[row] * values[row], or of `weights_` alone if `values` is null.
  double compute_weighted_mean(const double* values) const {
    double total = 0;
    for_each_block({0, label_info_.row_count}, [&](IndexRange block) {
      Block<double> terms;
      for (size_t i = 0; i < block.size(); ++i)
        terms[i] = weights_[block.begin + i] * (values != nullptr ? values[block.begin + i] : 1);
      total += LabelInfo::sum_block(terms, block.size());
    });
    return total / static_cast<double>(label_info_.row_count);
  }

  // Sets `weights_` to exp(log_weights_) times the sample weights, normalized to a mean of 1.
  void update_weights() {
    const double max_log_weight = std::ranges::max(log_weights_.span());
    for (size_t row = 0; row < label_info_.row_count; ++row)
      weights_[row] = std::max(log_weights_[row] - max_log_weight, kMinLogWeight);
    get_kernels<MathKernels>().exp(weights_.data(), label_info_.row_count);
    label_info_.apply_weights({0, label_info_.row_count}, weights_.data());
    const double normalizer = 1 / compute_weighted_mean(nullptr);
    for (double& weight : weights_.span()) weight *= normalizer;
  }

  // Replaces the predictions in `losses_` with losses in [0, 1].
  void convert_predictions_to_losses() {
    const std::span<double> losses = losses_.span();
    for (size_t row = 0; row < losses.size(); ++row)
      losses[row] = std::abs(losses[row] - labels_[row]);
    const double max_loss = label_info_.class_count > 0 ? 1 : std::ranges::max(losses);
    for (double& loss : losses) loss = max_loss > 0 ? std::min(loss / max_loss, 1.0) : 0;
    apply_adaboost_loss(parameters_.loss, losses);
  }

  // Returns whether training should continue.
  bool run_round(const FitBaseEstimator& fit_estimator) {
    update_weights();
    fit_estimator(weights_.span(), losses_.span());
    convert_predictions_to_losses();
    const double error = compute_weighted_mean(losses_.data());
    if (std::isnan(error))
      throw_input_error("the base estimator predicted a value that is missing or infinite");
    const double other_class_count =
        label_info_.class_count > 0 ? static_cast<double>(label_info_.class_count) - 1 : 1;
    const double odds = other_class_count * (1 - error) / std::max(error, 1e-200);
    const bool is_no_better_than_random = odds <= 1 + 1e-12;
    std::vector<double>& estimator_weights = history_.estimator_weights;
    if (is_no_better_than_random && !estimator_weights.empty()) return false;
    history_.estimator_errors.push_back(error);
    if (is_no_better_than_random || error == 0) {
      // This estimator outweighs all earlier ones together, so it determines the prediction.
      estimator_weights.push_back(
          std::accumulate(estimator_weights.begin(), estimator_weights.end(), 1.0));
      return false;
    }
    const double weight = parameters_.learning_rate * portable_log(odds);
    estimator_weights.push_back(weight);
    for (size_t row = 0; row < label_info_.row_count; ++row)
      log_weights_[row] += weight * losses_[row];
    return true;
  }

  const LabelInfo& label_info_;
  const AdaBoostParameters& parameters_;
  AlignedBuffer<double> labels_;
  AlignedBuffer<double> log_weights_;
  AlignedBuffer<double> weights_;
  AlignedBuffer<double> losses_;
  AdaBoostHistory history_;
};

// The index of the class that `leaf` votes for, or its regression value.
double get_leaf_prediction(const Tree& tree, size_t leaf, bool is_classifier) {
  double prediction = 0;
  tree.for_each_leaf_value(leaf, [&](size_t k, double value) {
    prediction += is_classifier ? value * static_cast<double>(k) : value;
  });
  return prediction;
}

// Each tree adds its estimator weight to the class that it votes for, and subtracts the same total
// from the other classes.
void add_voting_output(Model& model, std::vector<Tree> trees, const AdaBoostHistory& history,
                       size_t class_count) {
  const size_t output_count = class_count == 2 ? 1 : class_count;
  const double other_class_count = std::max(static_cast<double>(class_count) - 1, 1.0);
  const std::vector<double>& estimator_weights = history.estimator_weights;
  for (size_t index = 0; index < trees.size(); ++index) {
    Tree& tree = trees[index];
    const double weight = estimator_weights[index];
    std::vector<double> values(tree.leaf_count() * output_count, -weight / other_class_count);
    for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf) {
      const double vote = get_leaf_prediction(tree, leaf, true);
      if (class_count == 2) {
        values[leaf] = weight * (4 * vote - 2);
      } else {
        values[leaf * output_count + static_cast<size_t>(vote)] = weight;
      }
    }
    tree = {.splits = std::move(tree.splits),
            .category_sets = std::move(tree.category_sets),
            .covers = std::move(tree.covers),
            .values = std::move(values),
            .output_count = static_cast<uint32_t>(output_count)};
  }
  const double divisor =
      other_class_count * std::accumulate(estimator_weights.begin(), estimator_weights.end(), 0.0);
  model.add_output_nodes(EnsembleNode{.base_scores = std::vector<double>(output_count),
                                      .trees = std::move(trees),
                                      .divisor = divisor},
                         class_count == 2 ? LinkKind::two_classes : LinkKind::softmax);
}

// Gives each tree a separate output, and predicts the weighted median of the outputs.
void add_median_output(Model& model, std::vector<Tree> trees, const AdaBoostHistory& history) {
  for (uint32_t index = 0; index < trees.size(); ++index) trees[index].first_output = index;
  std::vector<double> base_scores(trees.size());
  std::vector<SlotIndex> tree_slots = model.add_node(
      EnsembleNode{.base_scores = std::move(base_scores), .trees = std::move(trees)});
  model.add_output_nodes(WeightedMedianNode{std::move(tree_slots), history.estimator_weights},
                         LinkKind::identity);
}

CartTreeConfig make_adaboost_tree_config(const AdaBoostParameters& parameters,
                                         const ForestDataset& dataset) {
  const auto max_depth =
      static_cast<size_t>(parameters.max_depth.value_or(dataset.has_class_labels() ? 1 : 3));
  return {.split_config = {.columns_per_node = dataset.schema().columns.size()},
          .limits = {.max_leaves = TreeLimits::kUnlimited, .max_depth = max_depth},
          .uses_hard_voting = dataset.has_class_labels()};
}

}  // namespace

AdaBoostHistory train_adaboost(const TrainingInput& input, const AdaBoostParameters& parameters,
                               const FitBaseEstimator& fit_estimator,
                               const ThreadPool::CancellationCallback& cancellation_callback) {
  validate_training_input(input, find_loss("auto", input.task), "");
  const LabelInfo label_info = make_label_info(input, std::nullopt);
  return run_with_thread_pool(parameters, cancellation_callback, [&](ThreadPool& pool) {
    return AdaBoostLoop(label_info, parameters).run_rounds(fit_estimator, pool);
  });
}

std::pair<Model, AdaBoostHistory> train_adaboost_trees(
    const TrainingInput& input, const AdaBoostParameters& parameters,
    const ThreadPool::CancellationCallback& cancellation_callback) {
  validate_training_input(input, find_loss("auto", input.task), "");
  return run_with_thread_pool(parameters, cancellation_callback, [&](ThreadPool& pool) {
    const ForestDataset dataset(input, parameters, nullptr, pool);
    const CartTreeConfig config = make_adaboost_tree_config(parameters, dataset);
    CartTreeBuilder builder(dataset, config, pool);
    std::vector<Tree> trees;
    std::vector<float> float_weights(dataset.row_count());
    const auto fit_tree = [&](std::span<const double> weights, std::span<double> predictions) {
      std::ranges::transform(weights, float_weights.begin(), [](double weight) {
        return std::max(static_cast<float>(weight), 1e-30F);
      });
      const uint64_t seed = derive_seed(parameters.random_state, trees.size());
      const Tree& tree = trees.emplace_back(builder.build_tree(float_weights, seed));
      for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf) {
        const double prediction = get_leaf_prediction(tree, leaf, dataset.has_class_labels());
        for (const SampledRow& row : builder.get_leaf_rows(leaf))
          predictions[row.row_index] = prediction;
      }
    };
    AdaBoostHistory history =
        AdaBoostLoop(dataset.label_info(), parameters).run_rounds(fit_tree, pool);
    GBDT_ASSERT(history.estimator_weights.size() <= trees.size());
    trees.resize(history.estimator_weights.size());
    Model model = dataset.make_base_model();
    if (dataset.has_class_labels()) {
      add_voting_output(model, std::move(trees), history, dataset.output_count());
    } else {
      add_median_output(model, std::move(trees), history);
    }
    model.classes = input.class_names;
    return std::pair(std::move(model), std::move(history));
  });
}

}  // namespace gbdt
