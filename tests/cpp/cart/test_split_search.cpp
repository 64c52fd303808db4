// Compares the CART split search with an exhaustive search that uses the textbook impurities.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "cart/cart_tree.hpp"
#include "params/forest_parameters.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

enum class Impurity : uint8_t { gini, entropy, variance };

constexpr size_t kColumnCount = 3;
constexpr size_t kClassCount = 3;
constexpr double kTolerance = 1e-4;  // the search computes gains in float

struct Problem {
  Impurity impurity = Impurity::gini;
  size_t row_count = 0;
  size_t value_count = 0;  // the values of each column are integers below this
  double missing_fraction = 0;
  size_t min_samples_leaf = 1;
};

struct Rows {
  std::vector<std::vector<double>> columns;
  std::vector<double> labels;
  std::vector<float> weights;  // a weight of 0 excludes the row
};

Rows make_random_rows(const Problem& problem, uint64_t seed) {
  uint64_t counter = 0;
  Rows rows{.columns = std::vector<std::vector<double>>(kColumnCount), .labels = {}, .weights = {}};
  for (size_t row = 0; row < problem.row_count; ++row) {
    for (std::vector<double>& column : rows.columns) {
      const auto value = static_cast<double>(sample_integer(seed, counter++, problem.value_count));
      column.push_back(sample_uniform(seed, counter++) < problem.missing_fraction ? NAN : value);
    }
    const double uniform = sample_uniform(seed, counter++);
    rows.labels.push_back(problem.impurity == Impurity::variance
                              ? 1000 + uniform
                              : std::floor(uniform * kClassCount));
    rows.weights.push_back(static_cast<float>(sample_integer(seed, counter++, 5)) / 2);
  }
  return rows;
}

// Returns the total weight of `row_indices` times their impurity.
double compute_weighted_impurity(const Rows& rows, const std::vector<size_t>& row_indices,
                                 Impurity impurity) {
  std::map<double, double> weight_by_label;
  double total_weight = 0;
  double label_sum = 0;
  for (const size_t row : row_indices) {
    weight_by_label[rows.labels[row]] += rows.weights[row];
    total_weight += rows.weights[row];
    label_sum += rows.weights[row] * rows.labels[row];
  }
  double sum = 0;
  for (const auto& [label, weight] : weight_by_label) {
    if (impurity == Impurity::gini) sum += weight * (1 - weight / total_weight);
    if (impurity == Impurity::entropy) sum -= weight * std::log2(weight / total_weight);
    if (impurity == Impurity::variance)
      sum += weight * std::pow(label - label_sum / total_weight, 2);
  }
  return sum;
}

// Returns the decrease in weighted impurity, or -1 if a child has too few rows.
double compute_split_gain(const Problem& problem, const Rows& rows, const Tree::Split& split) {
  std::vector<size_t> parent;
  std::vector<size_t> left;
  std::vector<size_t> right;
  for (size_t row = 0; row < problem.row_count; ++row) {
    if (rows.weights[row] == 0) continue;
    const double value = rows.columns[split.slot][row];
    const bool goes_left = std::isnan(value) ? split.missing_left : value <= split.threshold;
    std::vector<size_t>& child = goes_left ? left : right;
    child.push_back(row);
    parent.push_back(row);
  }
  if (std::min(left.size(), right.size()) < problem.min_samples_leaf) return -1;
  return compute_weighted_impurity(rows, parent, problem.impurity) -
         compute_weighted_impurity(rows, left, problem.impurity) -
         compute_weighted_impurity(rows, right, problem.impurity);
}

double find_max_gain(const Problem& problem, const Rows& rows) {
  double max_gain = -1;
  Tree::Split split{};
  for (split.slot = 0; split.slot < kColumnCount; ++split.slot) {
    for (size_t value = 0; value < problem.value_count; ++value) {
      for (const bool missing_left : {false, true}) {
        split.threshold = static_cast<double>(value);
        split.missing_left = missing_left;
        max_gain = std::max(max_gain, compute_split_gain(problem, rows, split));
      }
    }
  }
  return max_gain;
}

Tree build_stump(const Problem& problem, const Rows& rows) {
  TrainingInput input;
  input.table.row_count = rows.labels.size();
  for (const std::vector<double>& column : rows.columns)
    input.table.columns.emplace_back().values = Column::from_values(column.data());
  input.labels = {Column::from_values(rows.labels.data())};
  if (problem.impurity != Impurity::variance) {
    input.task = Task::classification;
    input.class_count = kClassCount;
  }
  ThreadPool pool(1);
  const ForestDataset dataset(input, ForestParameters(), nullptr, pool);
  const Criterion criterion =
      problem.impurity == Impurity::entropy ? Criterion::entropy : Criterion::squared_error;
  const CartTreeConfig config{.split_config = {.criterion = criterion,
                                               .columns_per_node = rows.columns.size(),
                                               .min_samples_leaf = problem.min_samples_leaf},
                              .limits = {.max_leaves = 2, .max_depth = 1}};
  return CartTreeBuilder(dataset, config, pool).build_tree(rows.weights, 0);
}

// The sizes select each of the search's three methods of summation.
void check_against_brute_force(Problem problem) {
  for (const auto& [row_count, value_count] : {std::pair(20, 200), {200, 3}, {300, 150}}) {
    problem.row_count = row_count;
    problem.value_count = value_count;
    for (uint64_t seed = 0; seed < 3; ++seed) {
      CAPTURE(problem.row_count);
      CAPTURE(seed);
      const Rows rows = make_random_rows(problem, seed);
      const Tree tree = build_stump(problem, rows);
      REQUIRE(tree.splits.size() == 1);
      const auto expected_gain = doctest::Approx(find_max_gain(problem, rows)).epsilon(kTolerance);
      CHECK(compute_split_gain(problem, rows, tree.splits[0]) == expected_gain);
      CHECK(tree.splits[0].gain == expected_gain);
    }
  }
}

TEST_CASE("CART split search finds the maximum gain") {
  for (const Impurity impurity : {Impurity::gini, Impurity::entropy, Impurity::variance}) {
    CAPTURE(static_cast<int>(impurity));
    check_against_brute_force({.impurity = impurity});
    check_against_brute_force({.impurity = impurity, .missing_fraction = 0.2});
    check_against_brute_force({.impurity = impurity, .min_samples_leaf = 5});
  }
}

TEST_CASE("CART threshold is in the middle of the bins that are empty in the node") {
  Rows rows{.columns = {std::vector<double>(10)},
            .labels = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1},
            .weights = {1, 1, 0, 0, 0, 0, 0, 0, 1, 1}};
  std::iota(rows.columns[0].begin(), rows.columns[0].end(), 0);
  const Tree tree = build_stump({}, rows);
  REQUIRE(tree.splits.size() == 1);
  CHECK(tree.splits[0].threshold == 4.5);
}

TEST_CASE("CART split on missingness sends every non-missing value left") {
  const Rows rows{.columns = {{0, 1, 2, 3, NAN, NAN}},
                  .labels = {0, 0, 0, 0, 1, 1},
                  .weights = {1, 1, 0, 0, 1, 1}};
  const Tree tree = build_stump({}, rows);
  REQUIRE(tree.splits.size() == 1);
  CHECK(std::isinf(tree.splits[0].threshold));
  CHECK_FALSE(tree.splits[0].missing_left);
}

TEST_CASE("CART does not split a pure node") {
  const Rows rows{.columns = {{0, 1, 2}}, .labels = {1, 1, 0}, .weights = {1, 1, 0}};
  CHECK(build_stump({}, rows).splits.empty());
}

}  // namespace
}  // namespace gbdt
