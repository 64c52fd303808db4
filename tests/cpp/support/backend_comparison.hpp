// Runs a back end and the reference back end in lockstep, and compares the result of each call
// exactly.
#pragma once

#include <doctest/doctest.h>

#include "boosting/gradient_planner.hpp"
#include "runtime/random.hpp"
#include "support/reference_backend.hpp"
#include "support/training_data.hpp"
#include "training_data/binned_subset.hpp"
#include "tree/split_conversion.hpp"

namespace gbdt::testing {

inline void check_splits_equal(const SplitInfo& actual, const SplitInfo& expected) {
  // Fatal, because the back ends would diverge after a different split.
  REQUIRE(actual.feature == expected.feature);
  REQUIRE(actual.child_row_counts == expected.child_row_counts);
  CHECK(actual.gain == expected.gain);
  CHECK(actual.proxy_gain == expected.proxy_gain);
  CHECK(actual.last_left_bin == expected.last_left_bin);
  CHECK(actual.missing_left == expected.missing_left);
  CHECK(actual.condition.left_bins.bits == expected.condition.left_bins.bits);
  CHECK(actual.observed_bins.bits == expected.observed_bins.bits);
  CHECK(actual.monotone_direction == expected.monotone_direction);
  CHECK(actual.mid_value == expected.mid_value);
}

// Forwards each call to both back ends, and compares their splits.
class ComparingGrowerBackend final : public GrowerBackend {
 public:
  ComparingGrowerBackend(GrowerBackend& actual, GrowerBackend& expected)
      : actual_(actual), expected_(expected) {}

  int64_t root_row_count() const override {
    REQUIRE(actual_.root_row_count() == expected_.root_row_count());
    return actual_.root_row_count();
  }

  size_t get_max_batch_size() const override { return actual_.get_max_batch_size(); }

  void evaluate_root(SplitQuery& root) override {
    SplitQuery expected_root = root;
    actual_.evaluate_root(root);
    expected_.evaluate_root(expected_root);
    check_splits_equal(root.best_split, expected_root.best_split);
  }

  void expand_nodes(std::span<ExpandEntry> batch) override {
    std::vector<ExpandEntry> expected_batch(batch.begin(), batch.end());
    actual_.expand_nodes(batch);
    expected_.expand_nodes(expected_batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      for (size_t side = 0; side < 2; ++side) {
        CAPTURE(batch[i].children[side].node);
        check_splits_equal(batch[i].children[side].best_split,
                           expected_batch[i].children[side].best_split);
      }
    }
  }

  void release_node(NodeId node) override {
    actual_.release_node(node);
    expected_.release_node(node);
  }

 private:
  GrowerBackend& actual_;
  GrowerBackend& expected_;
};

// Returns values in [min_value, min_value + 1).
inline ScoreMatrix sample_scores(size_t row_count, size_t output_count, uint64_t seed,
                                 double min_value = 0) {
  ScoreMatrix scores(row_count, output_count);
  for (size_t k = 0; k < output_count; ++k) {
    for (size_t row = 0; row < row_count; ++row) {
      *scores.data_at(k, row) = min_value + sample_uniform(seed, k * row_count + row);
    }
  }
  return scores;
}

// The inputs that both back ends share.
struct Problem {
  Problem(const DataSpec& spec, const std::string& assignments, size_t thread_count)
      : pool(thread_count),
        input(make_training_input(spec)),
        parameters(parse_parameters(assignments)),
        training(make_binned_subset(input, parameters, nullptr, false, pool)),
        validation(
            make_validation_subset(
                training,
                make_training_input({.row_count = 700, .is_sparse = spec.is_sparse, .seed = 2}),
                pool)
                .dataset.matrix),
        objective{find_loss(parameters.loss, input.task),
                  make_loss_options(find_loss(parameters.loss, input.task), parameters,
                                    training.label_info)},
        config(make_tree_config(parameters, spec.row_count,
                                fit_base_score(objective, training.label_info, pool))),
        constraints(matrix().features(),
                    make_column_constraints(*training.dataset.schema, parameters)) {
    config.limits.expected_cutoff_gain = 0;  // maximizes speculation
  }

  const BinnedMatrix& matrix() const { return training.dataset.matrix; }
  size_t output_count() const { return config.min_hessians.size(); }

  ThreadPool pool;
  TrainingInput input;
  BoostingParameters parameters;
  BinnedSubset training;
  BinnedMatrix validation;
  Objective objective;
  TreeConfig config;
  TreeConstraints constraints;
};

// One back end with random initial scores, and the objects that it refers to.
struct BackendFixture {
  BackendFixture(const BackendFactory& factory, Problem& problem)
      : loss(problem.objective.descriptor.make_loss(problem.training.label_info,
                                                    problem.objective.options)),
        split_evaluator(problem.config.split),
        booster(factory.make_backend({.training = make_dataset(problem.matrix()),
                                      .loss = *loss,
                                      .config = problem.config,
                                      .pool = problem.pool})),
        validation_scores(booster->add_eval_set(make_dataset(problem.validation))),
        tree(booster->make_tree_backend(split_evaluator, problem.pool)) {}

  ScoredDataset make_dataset(const BinnedMatrix& matrix) const {
    return {matrix, sample_scores(matrix.row_count(), loss->traits().output_count, 3)};
  }

  std::unique_ptr<Loss> loss;
  SplitEvaluator split_evaluator;
  std::unique_ptr<BoostingBackend> booster;
  DatasetScores& validation_scores;
  std::unique_ptr<TreeBackend> tree;
};

inline std::vector<double> gather_gradients(TreeBackend& backend, const Problem& problem,
                                            size_t first_output) {
  const size_t row_count = problem.matrix().row_count();
  const std::array<GatherRange, 3> ranges{{{.rows = {row_count - 5, row_count}, .destination = 0},
                                           {.rows = {3, 3 + kBlockRows}, .destination = 30},
                                           {.rows = {0, 16}, .destination = 7}}};
  GradientBlock block(problem.config.output_count, 2 * kBlockRows);
  backend.gather_gradients(first_output, ranges, block);
  return {block.values().begin(), block.values().end()};
}

inline std::vector<int64_t> flatten_leaf_sums(const LeafSums& sums) {
  std::vector<int64_t> values = sums.covers;
  for (const auto& [quantized, remainder] : sums.gradients) {
    values.insert(values.end(),
                  {quantized.gradient, quantized.hessian, remainder.gradient, remainder.hessian});
  }
  return values;
}

// Returns the leaf, the index and the weight of each row, in the order of iteration.
inline std::vector<std::tuple<size_t, size_t, double>> flatten_leaf_rows(const LeafRows& rows) {
  std::vector<std::tuple<size_t, size_t, double>> values;
  for (size_t leaf = 0; leaf < rows.leaf_count; ++leaf) {
    for (size_t shard = 0; shard < rows.shard_count; ++shard) {
      rows.for_each_row(leaf, shard,
                        [&](size_t row) { values.emplace_back(leaf, row, rows.get_weight(row)); });
    }
  }
  return values;
}

inline std::vector<double> flatten_scores(DatasetScores& dataset_scores, size_t row_count) {
  const ScoreMatrix& scores = dataset_scores.get_host_scores();
  std::vector<double> values;
  for (size_t k = 0; k < scores.output_count(); ++k) {
    values.insert(values.end(), scores.data_at(k, 0), scores.data_at(k, row_count));
  }
  return values;
}

// The cases that a comparison reached, so that a test can check that its input has them.
struct Coverage {
  bool has_wider_scale = false;
  bool has_discarded_node = false;
  bool has_categorical_split = false;
  bool has_sparse_split = false;
  bool has_missing_left = false;
  size_t leaf_count = 0;  // of the last tree
};

class BackendComparison {
 public:
  BackendComparison(const BackendFactory& factory, const DataSpec& spec,
                    const std::string& assignments, size_t thread_count)
      : problem_(spec, assignments, thread_count),
        actual_(factory, problem_),
        expected_(ReferenceBackendFactory(), problem_) {}

  // Round 1 takes host gradients, and updates the scores by traversal as for a checkpointed tree.
  // The other rounds take the loss's gradients, and pass the leaves.
  Coverage compare_rounds(size_t round_count) {
    const size_t row_count = problem_.matrix().row_count();
    const ScoreMatrix gradients = sample_scores(row_count, problem_.output_count(), 4, -0.5);
    const ScoreMatrix hessians = sample_scores(row_count, problem_.output_count(), 5);
    for (size_t round = 0; round < round_count; ++round) {
      CAPTURE(round);
      for (BackendFixture* backend : {&actual_, &expected_}) {
        if (round == 1) {
          backend->booster->set_host_gradients({.gradients = &gradients, .hessians = &hessians});
        } else {
          backend->booster->prepare_loss_gradients();
        }
      }
      for (size_t first_output = 0; first_output < problem_.output_count();
           first_output += problem_.config.output_count) {
        const uint64_t seed = derive_seed(round, first_output);
        compare_gradients(first_output, seed);
        const BinnedTree binned_tree = compare_splits(seed);
        compare_leaves(binned_tree);
        compare_scores(binned_tree, first_output, round != 1);
      }
    }
    return coverage_;
  }

 private:
  void compare_gradients(size_t first_output, uint64_t seed) {
    REQUIRE(gather_gradients(*actual_.tree, problem_, first_output) ==
            gather_gradients(*expected_.tree, problem_, first_output));
    GradientPlanner planner(*expected_.loss, problem_.config);
    const GradientPlan& plan = planner.make_plan(*expected_.tree, first_output, seed, seed);
    for (BackendFixture* backend : {&actual_, &expected_}) {
      backend->split_evaluator.start_tree(
          backend->tree->quantize_gradients(plan),
          std::span(problem_.config.min_hessians).subspan(first_output));
    }
    for (size_t k = 0; k < plan.scales.size(); ++k) {
      const QuantizationScale scale = expected_.split_evaluator.get_scale(k);
      REQUIRE(actual_.split_evaluator.get_scale(k).gradient == scale.gradient);
      REQUIRE(actual_.split_evaluator.get_scale(k).hessian == scale.hessian);
      coverage_.has_wider_scale |= scale.gradient > plan.scales[k].gradient;
    }
  }

  BinnedTree compare_splits(uint64_t seed) {
    ComparingGrowerBackend backend(actual_.tree->get_grower_backend(),
                                   expected_.tree->get_grower_backend());
    BinnedTree binned_tree;
    grow_tree(backend, problem_.config.limits, problem_.constraints, seed, binned_tree);
    CHECK(binned_tree.leaves.size() > 1);
    coverage_.leaf_count = binned_tree.leaves.size();
    coverage_.has_discarded_node |= !binned_tree.discarded_nodes.empty();
    for (const auto& [split, children] : binned_tree.internal_nodes) {
      coverage_.has_categorical_split |= split.condition.uses_bitset;
      coverage_.has_sparse_split |= problem_.matrix().get_bin_column(split.feature).is_sparse;
      coverage_.has_missing_left |= split.missing_left;
    }
    return binned_tree;
  }

  void compare_leaves(const BinnedTree& binned_tree) const {
    CHECK(flatten_leaf_sums(actual_.tree->sum_leaves(binned_tree.leaves)) ==
          flatten_leaf_sums(expected_.tree->sum_leaves(binned_tree.leaves)));
    CHECK(flatten_leaf_rows(actual_.tree->get_leaf_rows(binned_tree)) ==
          flatten_leaf_rows(expected_.tree->get_leaf_rows(binned_tree)));
  }

  void compare_scores(const BinnedTree& binned_tree, size_t first_output, bool passes_leaves) {
    Tree tree;
    tree.first_output = first_output;
    tree.output_count = problem_.config.output_count;
    tree.covers.assign(binned_tree.leaves.size(), 1);
    for (size_t i = 0; i < binned_tree.leaves.size() * tree.output_count; ++i) {
      tree.values.push_back(sample_uniform(6, i) - 0.5);
    }
    const std::vector<BinnedSplit> splits =
        convert_splits(binned_tree, problem_.matrix().features(), tree);
    for (BackendFixture* backend : {&actual_, &expected_}) {
      backend->tree->add_tree_to_scores(
          tree, splits, passes_leaves ? binned_tree.leaves : std::span<const NodeId>());
    }
    const size_t row_count = problem_.matrix().row_count();
    REQUIRE(flatten_scores(actual_.booster->get_training_scores(), row_count) ==
            flatten_scores(expected_.booster->get_training_scores(), row_count));
    CHECK(flatten_scores(actual_.validation_scores, problem_.validation.row_count()) ==
          flatten_scores(expected_.validation_scores, problem_.validation.row_count()));
  }

  Problem problem_;
  BackendFixture actual_;
  BackendFixture expected_;
  Coverage coverage_;
};

}  // namespace gbdt::testing
