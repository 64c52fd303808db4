#include "explain/synthetic_background.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

#include "explain/column_distribution.hpp"
#include "explain/synthetic_categories.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

constexpr double kMinCholeskyPivot = 1e-6;

double sample_normal(uint64_t seed, size_t index) {
  return std::sqrt(-2 * std::log(1 - sample_uniform(seed, 2 * index))) *
         std::cos(2 * std::numbers::pi * sample_uniform(seed, 2 * index + 1));
}

// Generates one column at a time, with one row of the Cholesky factor of the correlation matrix.
class GaussianCopula {
 public:
  // Columns must be added in ascending order. `columns` has those that are already generated.
  std::vector<double> generate_column(ColumnIndex column, const ColumnDistribution& distribution,
                                      const GeneratedColumns& columns) {
    const std::vector<double> scores = generate_scores(column, distribution);
    // Missing values are independent of the scores.
    std::vector<uint32_t> rows = sample_permutation(derive_seed(column, 1), kSyntheticRowCount);
    rows.resize(std::llround((1 - distribution.missing_fraction) * kSyntheticRowCount));
    std::ranges::stable_sort(rows, {}, [&](uint32_t row) { return scores[row]; });
    std::vector<double> values(kSyntheticRowCount, std::nan(""));
    const auto get_quantile = [&](const std::vector<double>& means, size_t rank) {
      return means[(2 * rank + 1) * means.size() / (2 * rows.size())];
    };
    const std::optional<ColumnResidual>& residual = distribution.residual;
    const auto parent = residual ? columns.find(residual->node.right) : columns.end();
    for (size_t rank = 0; rank < rows.size(); ++rank) {
      double& value = values[rows[rank]];
      if (residual && parent != columns.end())
        value = residual->restore_value(get_quantile(residual->quantile_means, rank),
                                        parent->second[rows[rank]]);
      if (!std::isfinite(value)) value = get_quantile(distribution.quantile_means, rank);
    }
    return values;
  }

 private:
  struct Factor {
    ColumnIndex column;
    std::vector<double> loadings;  // on each earlier factor, and then on this one
    std::vector<double> noise;     // by row: independent standard normal values
  };

  std::vector<double> generate_scores(ColumnIndex column, const ColumnDistribution& distribution) {
    std::vector<double> loadings;
    double residual_variance = 1;
    for (const Factor& factor : factors_) {
      const auto entry = distribution.rank_correlations.find(factor.column);
      const double correlation = entry == distribution.rank_correlations.end()
                                     ? 0
                                     : 2 * std::sin(std::numbers::pi / 6 * entry->second);
      const double explained_part =
          std::inner_product(loadings.begin(), loadings.end(), factor.loadings.begin(), 0.0);
      // The limit applies if the estimated matrix is not positive semidefinite.
      const double limit = std::sqrt(residual_variance);
      loadings.push_back(std::clamp(
          (correlation - explained_part) / std::max(factor.loadings.back(), kMinCholeskyPivot),
          -limit, limit));
      residual_variance = std::max(residual_variance - loadings.back() * loadings.back(), 0.0);
    }
    loadings.push_back(std::sqrt(residual_variance));
    factors_.push_back({column, loadings, std::vector<double>(kSyntheticRowCount)});
    std::vector<double> scores(kSyntheticRowCount);
    for (size_t row = 0; row < kSyntheticRowCount; ++row) {
      factors_.back().noise[row] = sample_normal(derive_seed(column, 0), row);
      for (size_t index = 0; index < factors_.size(); ++index)
        scores[row] += loadings[index] * factors_[index].noise[row];
    }
    return scores;
  }

  std::vector<Factor> factors_;
};

// Returns the stored distributions of `pending_columns` and of their residuals' parents.
std::map<ColumnIndex, ColumnDistribution> read_distributions(
    const Model& model, std::set<ColumnIndex> pending_columns) {
  std::map<ColumnIndex, ColumnDistribution> distributions;
  while (!pending_columns.empty()) {
    const ColumnIndex column = *pending_columns.rbegin();
    pending_columns.erase(column);
    const std::optional<ColumnDistribution> distribution = read_column_distribution(model, column);
    if (!distribution) continue;
    if (distribution->residual) pending_columns.insert(distribution->residual->node.right);
    distributions[column] = *distribution;
  }
  return distributions;
}

GeneratedColumns generate_columns(const Model& model, const std::set<ColumnIndex>& input_columns) {
  GeneratedColumns columns;
  GaussianCopula copula;
  for (const auto& [column, distribution] : read_distributions(model, input_columns))
    columns[column] = copula.generate_column(column, distribution, columns);
  generate_category_columns(model, columns);
  return columns;
}

}  // namespace

std::optional<SyntheticBackground> make_synthetic_background(const Model& model,
                                                             const ShapFeatureMap& features) {
  std::set<ColumnIndex> input_columns;
  for (const SlotIndex slot : features.used_slots) {
    if (features.is_pair(slot))
      input_columns.insert(features.source_columns[slot].begin(),
                           features.source_columns[slot].end());
  }
  if (input_columns.empty()) return std::nullopt;
  SyntheticBackground background{
      .table = {kSyntheticRowCount,
                std::vector<Column>(model.column_count(), Column::make_zeros())},
      .has_slot = std::vector<uint8_t>(model.column_count())};
  for (auto& [column, values] : generate_columns(model, input_columns)) {
    background.table.columns[column] =
        Column::from_values(keep_alive(background.table.owners, std::move(values)).data());
    background.has_slot[column] = 1;
  }
  for (const Node& node : model.nodes) {
    // The quantiles of a timestamp do not preserve its calendar fields.
    const bool has_outputs = (std::holds_alternative<ArithmeticNode>(node) ||
                              std::holds_alternative<CategoryCombinationNode>(node) ||
                              std::holds_alternative<CategoryLookupNode>(node)) &&
                             std::ranges::all_of(get_input_slots(node), [&](SlotIndex input) {
                               return background.has_slot[input] != 0;
                             });
    background.has_slot.insert(background.has_slot.end(), get_output_count(node),
                               has_outputs ? 1 : 0);
  }
  const auto is_unknown_pair = [&](SlotIndex slot) {
    return features.is_pair(slot) && background.has_slot[slot] == 0;
  };
  if (std::ranges::any_of(features.used_slots, is_unknown_pair)) return std::nullopt;
  return background;
}

}  // namespace gbdt
