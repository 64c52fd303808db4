#include "autotune/cross_candidates.hpp"

#include <algorithm>
#include <cmath>

#include "data/table_gather.hpp"
#include "predict/slot_buffer.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

struct OperandSummary {
  double robust_range = 0;      // interdecile range; 0 if there are under 3 distinct values
  bool straddles_zero = false;  // if so, division by the column is unstable
  double median = 0;
};

struct NumericInput {
  ColumnIndex column;
  OperandSummary summary;
  std::vector<double> sample;  // of the raw values, from the same rows for every column
};

OperandSummary summarize_column(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  if (values.empty() || std::ranges::upper_bound(values, values.front()) >=
                            std::ranges::lower_bound(values, values.back()))
    return {};
  const size_t decile = values.size() / 10;
  const double interdecile_range = values[values.size() - 1 - decile] - values[decile];
  return {
      .robust_range = interdecile_range > 0 ? interdecile_range : values.back() - values.front(),
      .straddles_zero = values[decile] < 0 && values[values.size() - 1 - decile] > 0,
      .median = values[values.size() / 2] + 0.0};
}

// Appends `cross` with the centers and attribution fraction that SHAP values need. To first order,
// an input's contribution to the variation of a product or ratio is its range relative to its
// magnitude.
void add_cross(ArithmeticNode cross, OperandSummary left, OperandSummary right,
               std::vector<ArithmeticNode>& crosses) {
  const auto get_relative_range = [](OperandSummary summary) {
    return summary.robust_range / (std::abs(summary.median) + summary.robust_range / 2);
  };
  const double ratio = cross.operation == ArithmeticNode::Operation::sum
                           ? right.robust_range * cross.factor / left.robust_range
                           : get_relative_range(right) / get_relative_range(left);
  cross.left_center = left.median;
  cross.right_center = right.median;
  cross.left_fraction = 1 / (1 + ratio * ratio);
  crosses.push_back(cross);
}

// Sums and differences scale the right column by powers of two near the ratio of the ranges. This
// is insensitive to units, and includes the factor 1 for columns on the same scale.
void add_crosses(ColumnIndex left_column, OperandSummary left, ColumnIndex right_column,
                 OperandSummary right, std::vector<ArithmeticNode>& crosses) {
  const int range_exponent = std::ilogb(
      std::clamp(left.robust_range / right.robust_range * std::sqrt(2.0), 0x1p-900, 0x1p900));
  for (int power = -2; power <= 1; ++power) {
    for (const double sign : {-1, 1})
      add_cross({ArithmeticNode::Operation::sum, left_column, right_column,
                 std::ldexp(sign, range_exponent + power)},
                left, right, crosses);
  }
  add_cross({ArithmeticNode::Operation::product, left_column, right_column}, left, right, crosses);
  if (!right.straddles_zero) {
    add_cross({ArithmeticNode::Operation::ratio, left_column, right_column}, left, right, crosses);
  } else if (!left.straddles_zero) {
    add_cross({ArithmeticNode::Operation::ratio, right_column, left_column}, right, left, crosses);
  }
}

// Returns the first `max_count` of `columns` that have a positive, finite range.
std::vector<NumericInput> read_numeric_inputs(const TableView& raw_table,
                                              std::span<const ColumnIndex> columns,
                                              size_t max_count) {
  const TableView sample =
      allgather_row_sample(raw_table, RowDistribution(raw_table.row_count), kBlockRows);
  std::vector<NumericInput> inputs;
  for (const ColumnIndex column : columns) {
    if (inputs.size() == max_count) break;
    std::vector<double> values = read_table_column(sample, column);
    const OperandSummary summary = summarize_column(values);
    if (summary.robust_range > 0 && std::isfinite(summary.robust_range))
      inputs.push_back({.column = column, .summary = summary, .sample = std::move(values)});
  }
  return inputs;
}

struct InputPair {
  const NumericInput* left;
  const NumericInput* right;
};

std::vector<InputPair> list_combinable_pairs(std::span<const NumericInput> inputs,
                                             const Schema& schema,
                                             const ColumnConstraints& constraints) {
  std::vector<InputPair> pairs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const NumericInput& left : inputs.first(i)) {
      const NumericInput& right = inputs[i];
      if (can_interact(constraints, left.column, right.column) &&
          schema.columns[left.column].is_timestamp() == schema.columns[right.column].is_timestamp())
        pairs.push_back({.left = &left, .right = &right});
    }
  }
  return pairs;
}

struct PairMoments {
  double correlation = 0;
  double scale_ratio = 1;  // the standard deviation of the left input over that of the right
};

// Uses the rows in which both inputs are present, with outliers clipped.
PairMoments estimate_pair_moments(InputPair pair) {
  constexpr double kMaxDeviation = 3;  // from the median, in units of `robust_range`
  constexpr double kMaxCorrelation = 0.998;
  const auto standardize_value = [&](const NumericInput& input, size_t row) {
    return std::clamp((input.sample[row] - input.summary.median) / input.summary.robust_range,
                      -kMaxDeviation, kMaxDeviation);
  };
  double row_count = 0;
  double left_sum = 0;
  double right_sum = 0;
  double left_square_sum = 0;
  double right_square_sum = 0;
  double product_sum = 0;
  for (size_t row = 0; row < pair.left->sample.size(); ++row) {
    const double left = standardize_value(*pair.left, row);
    const double right = standardize_value(*pair.right, row);
    if (std::isnan(left) || std::isnan(right)) continue;
    row_count += 1;
    left_sum += left;
    right_sum += right;
    left_square_sum += left * left;
    right_square_sum += right * right;
    product_sum += left * right;
  }
  const double left_variation = row_count * left_square_sum - left_sum * left_sum;
  const double right_variation = row_count * right_square_sum - right_sum * right_sum;
  const double range_ratio = pair.left->summary.robust_range / pair.right->summary.robust_range;
  if (!(left_variation * right_variation > 0 && left_variation > 0))
    return {.scale_ratio = range_ratio};
  const double correlation = (row_count * product_sum - left_sum * right_sum) /
                             std::sqrt(left_variation * right_variation);
  return {.correlation = std::clamp(correlation, -kMaxCorrelation, kMaxCorrelation),
          .scale_ratio = range_ratio * std::sqrt(left_variation / right_variation)};
}

// Samples a direction after whitening the pair, and returns the factor of the right input. Without
// whitening, almost every direction of two correlated columns would duplicate those columns.
double sample_rotation_factor(PairMoments moments, uint64_t seed) {
  const double sum_weight = (sample_uniform(seed, 0) - 0.5) / std::sqrt(1 + moments.correlation);
  const double difference_weight =
      (sample_uniform(seed, 1) - 0.5) / std::sqrt(1 - moments.correlation);
  const double factor =
      moments.scale_ratio * (sum_weight - difference_weight) / (sum_weight + difference_weight);
  return std::isnormal(factor) ? factor : 1;
}

}  // namespace

bool can_interact(const ColumnConstraints& constraints, ColumnIndex left_column,
                  ColumnIndex right_column) {
  return std::ranges::all_of(constraints.interaction_groups,
                             [&](const std::vector<ColumnIndex>& group) {
                               return (std::ranges::count(group, left_column) > 0) ==
                                      (std::ranges::count(group, right_column) > 0);
                             });
}

std::vector<ArithmeticNode> propose_crosses(const BinnedSubset& subset,
                                            std::span<const ColumnIndex> columns,
                                            size_t max_column_count,
                                            const ColumnConstraints& constraints) {
  const std::vector<NumericInput> inputs =
      read_numeric_inputs(subset.raw_table, columns, max_column_count);
  std::vector<ArithmeticNode> crosses;
  for (const auto [left, right] :
       list_combinable_pairs(inputs, *subset.dataset.schema, constraints))
    add_crosses(left->column, left->summary, right->column, right->summary, crosses);
  return crosses;
}

std::vector<ArithmeticNode> sample_rotations(const BinnedSubset& subset,
                                             std::span<const ColumnIndex> columns,
                                             std::span<const double> column_gains,
                                             const ColumnConstraints& constraints,
                                             size_t rotation_count, uint64_t seed) {
  const std::vector<NumericInput> inputs =
      read_numeric_inputs(subset.raw_table, columns, columns.size());
  const std::vector<InputPair> pairs =
      list_combinable_pairs(inputs, *subset.dataset.schema, constraints);
  if (pairs.empty()) return {};
  const double max_gain = std::ranges::max(column_gains);
  std::vector<double> cumulative_weights;
  double total_weight = 0;
  for (const auto [left, right] : pairs) {
    total_weight +=
        column_gains[left->column] / max_gain * (column_gains[right->column] / max_gain);
    cumulative_weights.push_back(total_weight);
  }
  std::vector<ArithmeticNode> rotations;
  for (size_t index = 0; index < rotation_count; ++index) {
    const double weight = sample_uniform(seed, 2 * index) * total_weight;
    const InputPair pair =
        pairs[std::upper_bound(cumulative_weights.begin(), cumulative_weights.end() - 1, weight) -
              cumulative_weights.begin()];
    const double factor =
        sample_rotation_factor(estimate_pair_moments(pair), derive_seed(seed, 2 * index + 1));
    add_cross({ArithmeticNode::Operation::sum, pair.left->column, pair.right->column, factor},
              pair.left->summary, pair.right->summary, rotations);
  }
  return rotations;
}

}  // namespace gbdt
