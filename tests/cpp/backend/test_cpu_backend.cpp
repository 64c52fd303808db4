// Compares each phase of the CPU back end with the reference.
#include <doctest/doctest.h>

#include <cmath>

#include "backend/cpu/cpu_boosting_backend.hpp"
#include "backend/cpu/cpu_grower_backend.hpp"
#include "backend/cpu/gradient_pass.hpp"
#include "support/backend_comparison.hpp"

namespace gbdt::testing {
namespace {

// Returns the coverage with three threads.
Coverage compare_backends(const DataSpec& spec, const std::string& assignments,
                          size_t round_count = 3) {
  Coverage coverage;
  for (const size_t thread_count : {1, 3}) {
    CAPTURE(assignments);
    CAPTURE(thread_count);
    coverage = BackendComparison(CpuBackendFactory(), spec, assignments, thread_count)
                   .compare_rounds(round_count);
  }
  return coverage;
}

TEST_CASE("CPU back end: dense, categorical and missing values equal the reference") {
  const Coverage coverage = compare_backends({.row_count = 9001}, "");
  CHECK(coverage.has_categorical_split);
  CHECK(coverage.has_missing_left);
  CHECK(coverage.has_discarded_node);
}

TEST_CASE("CPU back end: sparse features equal the reference") {
  CHECK(compare_backends({.row_count = 9001, .is_sparse = true}, "").has_sparse_split);
  CHECK(compare_backends({.is_sparse = true}, "max_features=0.5").has_sparse_split);
}

TEST_CASE("CPU back end: sample weights equal the reference") {
  compare_backends({.class_count = 2, .has_weights = true}, "");
}

TEST_CASE("CPU back end: outliers equal the reference") {
  for (const bool is_sparse : {false, true}) {
    CAPTURE(is_sparse);
    CHECK_FALSE(
        compare_backends({.is_sparse = is_sparse, .outlier_label = 3e4}, "").has_wider_scale);
    CHECK(compare_backends({.is_sparse = is_sparse, .outlier_label = 1e30}, "subsample=0.8")
              .has_wider_scale);
  }
}

TEST_CASE("CPU back end: several outputs equal the reference") {
  compare_backends({.class_count = 3}, "max_leaf_nodes=8");
  compare_backends({.row_count = 5000, .class_count = 3}, "vector_leaves=True");
  compare_backends({.row_count = 5000, .class_count = 3, .is_sparse = true}, "vector_leaves=True");
}

TEST_CASE("CPU back end: row sampling equals the reference") {
  compare_backends({}, "subsample=0.5");
  compare_backends({}, "subsample=0.7");  // this and a sparse sample are not compacted
  compare_backends({.row_count = 5000, .is_sparse = true}, "subsample=0.3 sampling=gradient");
  compare_backends({}, "subsample=0.3 sampling=gradient");
  compare_backends({.class_count = 3, .has_weights = true},
                   "subsample=0.3 sampling=gradient vector_leaves=True");
}

TEST_CASE("CPU back end: outliers in a gradient-based sample equal the reference") {
  compare_backends({.outlier_label = 3e4}, "subsample=0.3 sampling=gradient");
}

// Leaf numbers take two bytes above 256 leaves, and trees above 2,048 leaves are traversed.
TEST_CASE("CPU back end: the score updates of large trees equal the reference") {
  for (const size_t leaf_count : {257, 2049}) {
    const std::string assignments =
        concat("subsample=0.9 min_samples_leaf=1 max_leaf_nodes=", leaf_count);
    CHECK(BackendComparison(CpuBackendFactory(), {.row_count = 3000}, assignments, 1)
              .compare_rounds(1)
              .leaf_count == leaf_count);
  }
}

TEST_CASE("CPU back end: gradient sampling with subsample=1 gives every row a cover of 1") {
  compare_backends({}, "sampling=gradient");
}

TEST_CASE("CPU back end: penalties, constraints and random cuts equal the reference") {
  compare_backends({}, "l1_regularization=0.5 l2_regularization=3 monotonic_cst={0:1,3:-1}");
  compare_backends({}, "random_cuts=True interaction_cst=[[0,1],[2,3,4]]");
}

// Above 131,071 rows the root needs 64-bit sums, and its children do not.
TEST_CASE("CPU back end: wide and partial histograms over several shards equal the reference") {
  compare_backends({.row_count = 140'000, .is_sparse = true}, "max_leaf_nodes=5", 1);
}

TEST_CASE("CPU back end: histogram cache eviction does not change the splits") {
  Problem problem({.row_count = 5000}, "max_leaf_nodes=40", 3);
  BackendFixture expected(ReferenceBackendFactory(), problem);
  expected.booster->prepare_loss_gradients();
  GradientPlanner planner(*expected.loss, problem.config);
  const GradientPlan& gradient_plan = planner.make_plan(*expected.tree, 0, 1, 1);

  const RowDistribution& row_distribution = problem.training.label_info.row_distribution;
  RowPartitioner partitioner(problem.matrix().row_count(), problem.pool.size());
  QuantizedGradients gradients(partitioner, row_distribution, 1);
  const GradientSource source{*expected.loss,
                              expected.booster->get_training_scores().get_host_scores()};
  GradientPass gradient_pass(source, {}, partitioner, gradients, problem.pool);
  ExecutionPlan plan =
      make_execution_plan(problem.matrix(), row_distribution, problem.config, problem.pool);
  const size_t node_bytes =
      HistogramCache(plan.feature_groups, gradients.channel_count(), 0).get_node_bytes(false);
  for (const size_t cached_node_count : {0, 3, 16}) {
    CAPTURE(cached_node_count);
    plan.cache_bytes = cached_node_count * node_bytes;
    expected.split_evaluator.start_tree(expected.tree->quantize_gradients(gradient_plan),
                                        problem.config.min_hessians);
    gradient_pass.quantize_gradients(gradient_plan);
    CpuGrowerBackend actual({.matrix = problem.matrix(),
                             .plan = plan,
                             .partitioner = partitioner,
                             .gradients = gradients,
                             .split_evaluator = expected.split_evaluator,
                             .communicator = row_distribution.communicator(),
                             .pool = problem.pool,
                             .timer = nullptr});
    actual.set_root_row_count(partitioner.count_node_rows(kRootNode));
    ComparingGrowerBackend backend(actual, expected.tree->get_grower_backend());
    BinnedTree tree;
    grow_tree(backend, problem.config.limits, problem.constraints, 1, tree);
    CHECK(tree.leaves.size() == 40);
  }
}

TEST_CASE("CPU back end: a NaN gradient raises the same error as the reference") {
  Problem problem({}, "", 1);
  ScoreMatrix gradients = sample_scores(problem.matrix().row_count(), 1, 1);
  const ScoreMatrix hessians = sample_scores(problem.matrix().row_count(), 1, 2);
  *gradients.data_at(0, 1234) = NAN;
  const GradientPlan plan{
      .importances = {{}}, .scales = {{0x1p-10, 0x1p-10}}, .rounding_seeds = {1}};
  const auto check_error = [&](const BackendFactory& factory) {
    const BackendFixture backend(factory, problem);
    backend.booster->set_host_gradients({.gradients = &gradients, .hessians = &hessians});
    CHECK_THROWS_WITH_AS(backend.tree->quantize_gradients(plan),
                         doctest::Contains("not finite in row 1234"), InputError);
  };
  check_error(CpuBackendFactory());
  check_error(ReferenceBackendFactory());
}

}  // namespace
}  // namespace gbdt::testing
