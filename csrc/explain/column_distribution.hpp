// The training distribution of the columns that ArithmeticNodes read, which SHAP values need.
// Prediction does not, so it is stored in the model's metadata (see docs/format.md).
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/table.hpp"
#include "distributed/row_distribution.hpp"
#include "model/model.hpp"

namespace gbdt {

// An entry's name is this prefix followed by the column index.
inline constexpr std::string_view kDistributionKeyPrefix = "distribution.";

// Describes a column relative to an almost collinear one, its parent. The marginal quantiles and a
// rank correlation cannot resolve the small difference between the two.
struct ColumnResidual {
  // The residual is node.apply(column value, parent value). `node.right` is the parent, which has a
  // lower index than the column.
  ArithmeticNode node;
  std::vector<double> quantile_means;  // as in ColumnDistribution

  // Returns the column value: the inverse of node.apply in its left operand.
  double restore_value(double residual, double parent_value) const;
};

struct ColumnDistribution {
  double missing_fraction = 0;
  // The means of equally weighted, ascending ranges of the values that are not missing.
  std::vector<double> quantile_means{};
  // Spearman's correlation with each described column that has a lower index. A column that has a
  // residual is ranked by that residual.
  std::map<ColumnIndex, double> rank_correlations{};
  std::optional<ColumnResidual> residual{};
};

// Returns one entry for each column that `crosses` read. `weights` is std::nullopt for equal
// weights, and otherwise has a value for each local row of `table`. Collective.
std::vector<MetadataEntry> make_distribution_metadata(std::span<const ArithmeticNode> crosses,
                                                      const TableView& table,
                                                      std::optional<const double*> weights,
                                                      const RowDistribution& row_distribution);

// Returns std::nullopt unless `column` is numeric and has a well-formed entry.
std::optional<ColumnDistribution> read_column_distribution(const Model& model, ColumnIndex column);

}  // namespace gbdt
