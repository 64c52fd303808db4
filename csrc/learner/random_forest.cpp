#include "learner/random_forest.hpp"

#include <algorithm>
#include <numeric>

#include "features/warm_start.hpp"
#include "learner/fit_thread_pool.hpp"
#include "learner/forest_config.hpp"
#include "model/fields.hpp"
#include "runtime/assert.hpp"
#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

struct ForestTreeResult {
  Tree tree;
  TreeOutOfBagResult out_of_bag{};
  std::vector<double> leaf_labels{};  // see ForestTrainingResult
};

void visit_result_fields(auto& archive, MaybeConst<ForestTreeResult> auto& result) {
  visit_fields(archive, result.tree);
  archive("rows", result.out_of_bag.row_indices);
  archive("leaves", result.out_of_bag.leaves);
  archive("importances", result.out_of_bag.importances);
  archive("leaf_labels", result.leaf_labels);
}

bool needs_out_of_bag_results(const ForestParameters& parameters) {
  return parameters.computes_oob || parameters.oob_importance;
}

// Trains trees on one thread.
class ForestTreeTrainer {
 public:
  ForestTreeTrainer(const ForestDataset& dataset, const ForestParameters& parameters,
                    const ForestConfig& config, ThreadPool& pool)
      : dataset_(dataset),
        parameters_(parameters),
        config_(config),
        pool_(pool),
        builder_(dataset, config.tree, pool),
        group_counts_(dataset.groups().size()),
        bag_weights_(dataset.row_count()) {}

  ForestTreeResult train_tree(size_t tree_index) {
    const auto get_seed = [&](TreeStream stream) {
      return derive_tree_seed(parameters_.random_state, tree_index, stream);
    };
    sample_bag_weights(tree_index);
    ForestTreeResult result{.tree =
                                builder_.build_tree(bag_weights_, get_seed(TreeStream::growth))};
    if (needs_out_of_bag_results(parameters_)) {
      result.out_of_bag =
          TreeOutOfBagResult(dataset_, result.tree, builder_.binned_splits(), bag_weights_,
                             parameters_.oob_importance, get_seed(TreeStream::shuffle), pool_);
    }
    if (!dataset_.has_class_labels() && dataset_.output_count() == 1)
      result.leaf_labels = sample_leaf_labels(result.tree, get_seed(TreeStream::leaf_labels));
    return result;
  }

 private:
  // A row's weight in the tree is its sample weight times its count in the bag, divided by its
  // expected count, so that weighted sampling does not apply the sample weight twice.
  void sample_bag_weights(size_t tree_index) {
    const RowGroups& groups = dataset_.groups();
    const BagSampler& sampler = config_.sampler;
    std::vector<float>& counts = groups.size() > 0 ? group_counts_ : bag_weights_;
    sampler.sample_counts(parameters_.random_state, tree_index, counts);
    for (size_t unit = 0; unit < sampler.weights().size(); ++unit) {
      counts[unit] /=
          static_cast<float>(std::max(sampler.get_expected_count(tree_index, unit), 1e-10));
    }
    for (size_t group = 0; group < groups.size(); ++group) {
      for (const RowIndex row : groups[group]) bag_weights_[row] = group_counts_[group];
    }
    std::vector<double> class_weights;
    if (parameters_.balanced_subsample) class_weights = compute_balanced_class_weights();
    if (class_weights.empty() && dataset_.label_info().weights.empty()) return;
    for (size_t row = 0; row < bag_weights_.size(); ++row) {
      if (bag_weights_[row] == 0) continue;
      const double class_weight =
          class_weights.empty() ? 1 : class_weights[dataset_.get_class(row)];
      bag_weights_[row] = static_cast<float>(std::clamp(
          bag_weights_[row] * dataset_.label_info().get_weight(row) * class_weight, 1e-30, 1e20));
    }
  }

  // The factors that give each class in the bag the same total weight.
  std::vector<double> compute_balanced_class_weights() const {
    std::vector<double> weights(dataset_.output_count());
    for (size_t row = 0; row < bag_weights_.size(); ++row)
      weights[dataset_.get_class(row)] += bag_weights_[row];
    const double mean =
        std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(weights.size());
    for (double& weight : weights) weight = weight > 0 ? mean / weight : 0;
    return weights;
  }

  // Samples one row from each leaf, in proportion to its weight.
  std::vector<double> sample_leaf_labels(const Tree& tree, uint64_t seed) const {
    std::vector<double> labels(tree.leaf_count());
    for (size_t leaf = 0; leaf < labels.size(); ++leaf) {
      double remaining_weight = tree.covers[leaf] * sample_uniform(seed, leaf);
      for (const SampledRow& row : builder_.get_leaf_rows(leaf)) {
        labels[leaf] = row.label;
        remaining_weight -= row.weight;
        if (remaining_weight < 0) break;
      }
    }
    if (labels == tree.values) return {};
    return labels;
  }

  const ForestDataset& dataset_;
  const ForestParameters& parameters_;
  const ForestConfig& config_;
  ThreadPool& pool_;
  CartTreeBuilder builder_;
  std::vector<float> group_counts_;
  std::vector<float> bag_weights_;
};

// Limits the threads so that their per-row buffers take at most half of the memory.
size_t choose_forest_thread_count(const ForestDataset& dataset, size_t available_thread_count) {
  // Two copies of the sampled rows, and each row's index, weight, position, statistics and bins.
  constexpr double kBytesPerRow = 2 * sizeof(SampledRow) + 32;
  const double thread_bytes = kBytesPerRow * static_cast<double>(dataset.row_count());
  require_memory(thread_bytes, concat("growing a tree on ", dataset.row_count(), " rows"));
  return static_cast<size_t>(std::clamp(get_memory_limit_bytes() / 2 / thread_bytes, 1.0,
                                        static_cast<double>(available_thread_count)));
}

// Calls on_tree(tree_index, result) for each tree in `tree_range`, from any thread.
template <class Callback>
void train_trees_in_parallel(const ForestDataset& dataset, const ForestParameters& parameters,
                             const ForestConfig& config, IndexRange tree_range, ThreadPool& pool,
                             const Callback& on_tree) {
  ThreadPool tree_pool(pool, choose_forest_thread_count(dataset, pool.size()));
  std::vector<std::unique_ptr<ForestTreeTrainer>> trainers(tree_pool.size());
  // Trees start in index order, unlike tasks, so that few of them wait for an earlier one.
  std::atomic<size_t> next_index = tree_range.begin;
  tree_pool.parallel_for(tree_range.size(), [&](size_t, size_t worker_index) {
    std::unique_ptr<ForestTreeTrainer>& trainer = trainers[worker_index];
    if (!trainer)
      trainer = std::make_unique<ForestTreeTrainer>(dataset, parameters, config, tree_pool);
    const size_t index = next_index++;
    on_tree(index, trainer->train_tree(index));
  });
}

// Receives trees in any order, and appends them to `trees` in index order.
class OrderedTreeCollector {
 public:
  OrderedTreeCollector(const ForestDataset& dataset, std::vector<Tree> init_trees,
                       size_t tree_count, OutOfBagAccumulator* out_of_bag)
      : trees(std::move(init_trees)),
        dataset_(dataset),
        out_of_bag_(out_of_bag),
        pending_(tree_count) {}

  // Returns the new size of `trees`.
  size_t add_tree(size_t tree_index, ForestTreeResult result) {
    const std::scoped_lock lock(mutex_);
    const double tree_bytes =
        (sizeof(Tree::Split) + 8.0) * static_cast<double>(result.tree.leaf_count()) +
        8.0 * static_cast<double>(result.tree.values.size());
    require_memory(tree_bytes * static_cast<double>(pending_.size()),
                   concat("a forest of ", pending_.size(), " trees with ", result.tree.leaf_count(),
                          " leaves each"));
    GBDT_ASSERT(tree_index >= trees.size() && tree_index < pending_.size() &&
                !pending_[tree_index]);
    pending_[tree_index] = std::make_unique<ForestTreeResult>(std::move(result));
    while (trees.size() < pending_.size() && pending_[trees.size()]) {
      const std::unique_ptr<ForestTreeResult> next = std::move(pending_[trees.size()]);
      if (out_of_bag_ != nullptr) out_of_bag_->add_tree(dataset_, next->tree, next->out_of_bag);
      trees.push_back(std::move(next->tree));
      leaf_labels.push_back(std::move(next->leaf_labels));
    }
    return trees.size();
  }

  std::vector<Tree> trees;
  std::vector<std::vector<double>> leaf_labels;

 private:
  const ForestDataset& dataset_;
  OutOfBagAccumulator* out_of_bag_;
  std::vector<std::unique_ptr<ForestTreeResult>> pending_;  // indexed by tree
  std::mutex mutex_;
};

// Returns the trees of `init_model`, and appends to `model` the encoder nodes that they read.
std::vector<Tree> load_init_trees(const Model* init_model, const ForestDataset& dataset,
                                  size_t tree_count, Model& model) {
  if (init_model == nullptr) return {};
  WarmStartModel warm_start(*init_model, dataset.encoding_nodes());
  EnsembleNode& ensemble = warm_start.ensemble;
  if (ensemble.output_count() != dataset.output_count())
    throw_input_error(ErrorArgument{"warm_start"},
                      " needs the same classes or targets as the previous fit");
  check_warm_start_size(tree_count, ensemble.trees.size(), "trees");
  std::ranges::move(warm_start.feature_nodes, std::back_inserter(model.nodes));
  return std::move(ensemble.trees);
}

// Duplicate rows are grouped, so that they are in the same bag and the same target-encoding stage.
// A single tree without a bootstrap is often the base estimator of another ensemble, which fits it
// many times, so in that case the search for duplicates is skipped.
ForestDataset make_forest_dataset(TrainingInput input, const ForestParameters& parameters,
                                  const Model* init_model, ThreadPool& pool) {
  input.should_infer_groups = parameters.bootstrap || parameters.n_estimators > 1;
  return {input, parameters, init_model, pool};
}

}  // namespace

std::string train_serialized_trees(const TrainingInput& input, const ForestParameters& parameters,
                                   const ForestHooks& hooks, IndexRange tree_range) {
  validate_training_input(input, get_forest_loss(parameters, input), "");
  return run_with_thread_pool(parameters, {}, [&](ThreadPool& pool) {
    const ForestDataset dataset = make_forest_dataset(input, parameters, hooks.init_model, pool);
    std::vector<MessageWriter> writers(tree_range.size());
    const ForestConfig config = resolve_forest_config(parameters, input, dataset);
    train_trees_in_parallel(dataset, parameters, config, tree_range, pool,
                            [&](size_t tree_index, const ForestTreeResult& result) {
                              visit_result_fields(writers[tree_index - tree_range.begin], result);
                            });
    std::string bytes;
    for (MessageWriter& writer : writers) bytes += std::exchange(writer.bytes, {});
    return bytes;
  });
}

ForestTrainingResult train_forest(const TrainingInput& input, const ForestParameters& parameters,
                                  const ForestHooks& hooks, OutOfBagAccumulator& out_of_bag) {
  validate_training_input(input, get_forest_loss(parameters, input), "");
  std::atomic<size_t> completed_count = 0;
  const auto report_progress = [&] {
    if (hooks.on_progress) hooks.on_progress(completed_count);
  };
  return run_with_thread_pool(parameters, report_progress, [&](ThreadPool& pool) {
    const ForestDataset dataset = make_forest_dataset(input, parameters, hooks.init_model, pool);
    const ForestConfig config = resolve_forest_config(parameters, input, dataset);
    const auto tree_count = static_cast<size_t>(parameters.n_estimators);
    Model model = dataset.make_base_model();
    OrderedTreeCollector collector(
        dataset, load_init_trees(hooks.init_model, dataset, tree_count, model), tree_count,
        needs_out_of_bag_results(parameters) ? &out_of_bag : nullptr);
    for (const std::string& bytes : hooks.serialized_trees) {
      MessageReader reader(bytes);
      while (!reader.is_at_end() && collector.trees.size() < tree_count) {
        ForestTreeResult result;
        visit_result_fields(reader, result);
        collector.add_tree(collector.trees.size(), std::move(result));
      }
    }
    try {
      train_trees_in_parallel(dataset, parameters, config, {collector.trees.size(), tree_count},
                              pool, [&](size_t tree_index, ForestTreeResult result) {
                                completed_count = collector.add_tree(tree_index, std::move(result));
                              });
    } catch (const DeadlineExceeded&) {
      if (collector.trees.empty()) throw;
    }
    const auto divisor = static_cast<double>(collector.trees.size());
    model.add_output_nodes(EnsembleNode{.base_scores = std::vector<double>(dataset.output_count()),
                                        .trees = std::move(collector.trees),
                                        .divisor = divisor},
                           LinkKind::identity);
    model.classes = input.class_names;
    return ForestTrainingResult{
        .model = std::move(model),
        .sampler = config.sampler,
        .group_ids = dataset.groups().gather_ids(dataset.label_info().row_distribution),
        .leaf_labels = std::move(collector.leaf_labels)};
  });
}

}  // namespace gbdt
