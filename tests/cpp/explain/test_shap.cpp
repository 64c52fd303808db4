#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "explain/shap.hpp"
#include "support/example_model.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kColumnCount = 3;
using Row = std::array<double, kColumnCount>;
using Coalition = std::array<bool, kColumnCount>;

// Returns the tree's value for `row`. A split on a column outside `coalition` averages its children
// by cover.
double compute_expected_value(const Tree& tree, ChildIndex node, const Row& row,
                              const Coalition& coalition) {
  if (is_leaf(node)) return tree.values[decode_leaf(node)];
  const Tree::Split& split = tree.splits[node];
  const double left = compute_expected_value(tree, split.left, row, coalition);
  const double right = compute_expected_value(tree, split.right, row, coalition);
  if (coalition[split.slot]) {
    const double value = row[split.slot];
    return (std::isnan(value) ? split.missing_left : value <= split.threshold) ? left : right;
  }
  const std::vector<double> covers = tree.compute_split_covers();
  return std::lerp(right, left, tree.get_cover(split.left, covers) / covers[node]);
}

// The definition of Shapley values: the mean marginal contribution over all column orders.
template <class GetPayoff>
Row compute_shapley_values(const GetPayoff& get_payoff) {
  constexpr double kOrderCount = 6;
  Row shapley_values{};
  std::array<size_t, kColumnCount> order{0, 1, 2};
  do {
    Coalition coalition{};
    for (const size_t column : order) {
      const double previous_payoff = get_payoff(coalition);
      coalition[column] = true;
      shapley_values[column] += (get_payoff(coalition) - previous_payoff) / kOrderCount;
    }
  } while (std::ranges::next_permutation(order).found);
  return shapley_values;
}

TEST_CASE("compute_shap_values matches the definition of Shapley values") {
  constexpr size_t kRowCount = 21;
  const Model model = make_single_tree_model();
  const Tree& tree = std::get<EnsembleNode>(model.nodes[0]).trees[0];
  std::vector<std::vector<double>> columns;
  for (size_t column = 0; column < kColumnCount; ++column) {
    columns.push_back(sample_uniform_values(column, kRowCount));
    for (size_t row = column; row < kRowCount; row += 5) columns[column][row] = std::nan("");
  }
  const TableView table = view_as_table(columns);
  bool has_background = false;
  SUBCASE("path-dependent") { has_background = false; }
  SUBCASE("interventional") { has_background = true; }

  const auto get_payoff = [&](size_t row, const Coalition& coalition) {
    if (!has_background) {
      const Row values{columns[0][row], columns[1][row], columns[2][row]};
      return compute_expected_value(tree, tree.root(), values, coalition);
    }
    double sum = 0;
    for (size_t background_row = 0; background_row < kRowCount; ++background_row) {
      Row values{};
      for (size_t column = 0; column < kColumnCount; ++column)
        values[column] = columns[column][coalition[column] ? row : background_row];
      sum += compute_expected_value(tree, tree.root(), values, {true, true, true});
    }
    return sum / kRowCount;
  };
  ThreadPool pool(2);
  std::vector<double> actual(kRowCount * kColumnCount);
  compute_shap_values(model, table, has_background ? &table : nullptr, /*has_interactions=*/false,
                      pool, actual.data());
  for (size_t row = 0; row < kRowCount; ++row) {
    const Row expected = compute_shapley_values(
        [&](const Coalition& coalition) { return get_payoff(row, coalition); });
    for (size_t column = 0; column < kColumnCount; ++column)
      CHECK(actual[row * kColumnCount + column] ==
            doctest::Approx(expected[column]).epsilon(1e-12));
  }
}

}  // namespace
}  // namespace gbdt::testing
