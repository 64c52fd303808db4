#include "explain/column_distribution.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>

#include "data/table_gather.hpp"
#include "predict/slot_buffer.hpp"
#include "runtime/number_parsing.hpp"

namespace gbdt {
namespace {

constexpr size_t kDistributionSampleRowCount = 16'384;
constexpr size_t kMaxQuantileCount = 128;
// With equal weights, each stored mean averages at least this many rows.
constexpr size_t kMinRowsPerQuantile = 4;
// Above this absolute rank correlation, a column is described by its residual.
constexpr double kMinCollinearCorrelation = 0.9;

struct ColumnSample {
  std::vector<double> values;
  std::vector<double> ranks{};  // as in estimate_marginal
};

std::string make_entry_name(ColumnIndex column) { return concat(kDistributionKeyPrefix, column); }

// `sorted_rows` lists the rows that are not missing, in ascending order of `values`.
std::vector<double> compute_quantile_means(std::span<const double> values,
                                           std::span<const double> weights,
                                           std::span<const size_t> sorted_rows,
                                           double total_weight) {
  const size_t quantile_count =
      std::min(std::max<size_t>(sorted_rows.size() / kMinRowsPerQuantile, 1), kMaxQuantileCount);
  const size_t points_per_quantile = sorted_rows.size() / quantile_count;
  const double point_weight =
      total_weight / static_cast<double>(quantile_count * points_per_quantile);
  std::vector<double> means;
  size_t position = 0;
  double cumulative_weight = weights[sorted_rows[0]];
  for (size_t point = 0; point < quantile_count * points_per_quantile; ++point) {
    while (cumulative_weight < (static_cast<double>(point) + 0.5) * point_weight &&
           position + 1 < sorted_rows.size())
      cumulative_weight += weights[sorted_rows[++position]];
    const double value = values[sorted_rows[position]];
    const size_t previous_count = point % points_per_quantile;
    if (previous_count == 0) means.push_back(value);
    // A running mean is exact for equal values, and keeps an infinity.
    if (std::isfinite(means.back()))
      means.back() += (value - means.back()) / static_cast<double>(previous_count + 1);
  }
  return means;
}

// Also writes each row's mid-rank, from -0.5 to 0.5, to `ranks`. It is 0 for a missing value.
ColumnDistribution estimate_marginal(std::span<const double> values,
                                     std::span<const double> weights, std::vector<double>& ranks) {
  std::vector<size_t> sorted_rows;
  double present_weight = 0;
  double missing_weight = 0;
  for (size_t row = 0; row < values.size(); ++row) {
    (std::isnan(values[row]) ? missing_weight : present_weight) += weights[row];
    if (!std::isnan(values[row])) sorted_rows.push_back(row);
  }
  ranks.assign(values.size(), 0);
  if (sorted_rows.empty()) return {.missing_fraction = 1, .quantile_means = {0}};
  std::ranges::stable_sort(sorted_rows, {}, [&](size_t row) { return values[row]; });
  double lower_weight = 0;
  for (size_t begin = 0, end = 0; begin < sorted_rows.size(); begin = end) {
    double tied_weight = 0;
    while (end < sorted_rows.size() && values[sorted_rows[end]] == values[sorted_rows[begin]])
      tied_weight += weights[sorted_rows[end++]];
    for (size_t position = begin; position < end; ++position)
      ranks[sorted_rows[position]] = (lower_weight + tied_weight / 2) / present_weight - 0.5;
    lower_weight += tied_weight;
  }
  return {.missing_fraction = missing_weight / (missing_weight + present_weight),
          .quantile_means = compute_quantile_means(values, weights, sorted_rows, present_weight)};
}

// Uses the rows in which neither rank is 0, which excludes missing values.
double compute_rank_correlation(std::span<const double> first, std::span<const double> second,
                                std::span<const double> weights) {
  double covariance = 0;
  double first_variance = 0;
  double second_variance = 0;
  for (size_t row = 0; row < weights.size(); ++row) {
    if (first[row] == 0 || second[row] == 0) continue;
    covariance += weights[row] * first[row] * second[row];
    first_variance += weights[row] * first[row] * first[row];
    second_variance += weights[row] * second[row] * second[row];
  }
  const double scale = std::sqrt(first_variance * second_variance);
  return scale > 0 ? std::clamp(covariance / scale, -1.0, 1.0) : 0;
}

// Returns 0 if neither the location nor the scale of `ranks` varies with `parent_ranks`.
double compute_dependence(std::span<const double> ranks, std::span<const double> parent_ranks,
                          std::span<const double> weights) {
  std::vector<double> deviations;
  for (const double rank : ranks) deviations.push_back(std::abs(rank));
  std::vector<double> deviation_ranks;
  estimate_marginal(deviations, weights, deviation_ranks);
  return std::abs(compute_rank_correlation(ranks, parent_ranks, weights)) +
         std::abs(compute_rank_correlation(deviation_ranks, parent_ranks, weights));
}

// Returns a node that has `column`, an input of `cross`, as its left operand, and whose output is a
// function of the output of `cross`.
ArithmeticNode make_residual_node(const ArithmeticNode& cross, ColumnIndex column) {
  const bool is_left = cross.left == column;
  ArithmeticNode node{
      .operation = cross.operation, .left = column, .right = is_left ? cross.right : cross.left};
  if (cross.operation == ArithmeticNode::Operation::sum)
    node.factor = is_left ? cross.factor : 1 / cross.factor;
  return node;
}

// The parent is the most correlated lower column that shares a cross with `column`, and the
// residual is the one of those crosses that depends least on the parent. If there is a residual,
// writes its ranks to `ranks`.
std::optional<ColumnResidual> estimate_residual(std::span<const ArithmeticNode> crosses,
                                                ColumnIndex column,
                                                const std::map<ColumnIndex, ColumnSample>& samples,
                                                std::span<const double> weights,
                                                std::vector<double>& ranks) {
  const ColumnSample& sample = samples.at(column);
  std::optional<ColumnResidual> residual;
  std::pair<double, double> min_cost{-kMinCollinearCorrelation, 0};
  for (const ArithmeticNode& cross : crosses) {
    if (std::max(cross.left, cross.right) != column || cross.left == cross.right) continue;
    const ArithmeticNode node = make_residual_node(cross, column);
    const ColumnSample& parent = samples.at(node.right);
    const double correlation =
        std::abs(compute_rank_correlation(sample.ranks, parent.ranks, weights));
    if (-correlation > min_cost.first) continue;
    ColumnSample candidate{.values = sample.values};
    for (size_t row = 0; row < weights.size(); ++row) {
      const double value = node.apply(sample.values[row], parent.values[row]);
      candidate.values[row] = std::isfinite(value) ? value : std::nan("");
    }
    const ColumnDistribution marginal =
        estimate_marginal(candidate.values, weights, candidate.ranks);
    const double dependence = compute_dependence(candidate.ranks, parent.ranks, weights);
    const std::pair cost{-correlation, dependence};
    if (marginal.missing_fraction < 1 && dependence < kMinCollinearCorrelation && cost < min_cost) {
      min_cost = cost;
      residual = {.node = node, .quantile_means = marginal.quantile_means};
      ranks = std::move(candidate.ranks);
    }
  }
  return residual;
}

std::string format_number_list(std::span<const double> numbers) {
  std::string text;
  for (const double number : numbers)
    text += concat(" ", format_shortest(number + 0.0));  // never -0
  return text;
}

std::string format_distribution(const ColumnDistribution& distribution) {
  std::string text = concat(format_shortest(distribution.missing_fraction), " ",
                            distribution.quantile_means.size());
  text += format_number_list(distribution.quantile_means);
  for (const auto& [column, correlation] : distribution.rank_correlations)
    text += concat(" ", column, " ", format_shortest(correlation));
  if (const auto& residual = distribution.residual) {
    text += concat(";", residual->node.right, " ", static_cast<int>(residual->node.operation), " ",
                   format_shortest(residual->node.factor),
                   format_number_list(residual->quantile_means));
  }
  return text;
}

// Returns an empty vector unless `text` consists of numbers separated by spaces.
std::vector<double> parse_number_list(std::string_view text) {
  std::vector<double> numbers;
  for (const auto token : std::views::split(text, ' ')) {
    const char* end = token.data() + token.size();
    const std::from_chars_result parsed = parse_chars(token.data(), end, numbers.emplace_back());
    if (parsed.ec != std::errc() || parsed.ptr != end) return {};
  }
  return numbers;
}

std::optional<ColumnResidual> parse_residual(std::string_view text, ColumnIndex column) {
  const std::vector<double> numbers = parse_number_list(text);
  if (numbers.size() < 4 || !(numbers[0] >= 0 && numbers[0] < column) ||
      !(numbers[1] == 0 || numbers[1] == 1 || numbers[1] == 2))
    return std::nullopt;
  return ColumnResidual{
      .node = {.operation = static_cast<ArithmeticNode::Operation>(static_cast<int>(numbers[1])),
               .left = column,
               .right = static_cast<SlotIndex>(numbers[0]),
               .factor = numbers[2]},
      .quantile_means = {numbers.begin() + 3, numbers.end()}};
}

}  // namespace

double ColumnResidual::restore_value(double residual, double parent_value) const {
  const double scaled = parent_value * node.factor;
  if (node.operation == ArithmeticNode::Operation::sum) return residual - scaled;
  return node.operation == ArithmeticNode::Operation::ratio ? residual * scaled : residual / scaled;
}

std::vector<MetadataEntry> make_distribution_metadata(std::span<const ArithmeticNode> crosses,
                                                      const TableView& table,
                                                      std::optional<const double*> weights,
                                                      const RowDistribution& row_distribution) {
  std::set<ColumnIndex> columns;
  for (const ArithmeticNode& cross : crosses) columns.insert({cross.left, cross.right});
  if (columns.empty()) return {};
  const TableView sample =
      allgather_row_sample(table, row_distribution, kDistributionSampleRowCount);
  std::vector<double> sample_weights(sample.row_count, 1);
  if (weights) {
    const TableView weight_table{table.row_count, {Column::from_values(*weights)}};
    sample_weights = read_table_column(
        allgather_row_sample(weight_table, row_distribution, kDistributionSampleRowCount), 0);
  }
  std::vector<MetadataEntry> entries;
  std::map<ColumnIndex, ColumnSample> samples;
  std::map<ColumnIndex, std::vector<double>> column_ranks;  // of the residual, if there is one
  for (const ColumnIndex column : columns) {
    ColumnSample& column_sample = samples[column] = {.values = read_table_column(sample, column)};
    ColumnDistribution distribution =
        estimate_marginal(column_sample.values, sample_weights, column_sample.ranks);
    std::vector<double> ranks = column_sample.ranks;
    distribution.residual = estimate_residual(crosses, column, samples, sample_weights, ranks);
    for (const auto& [other_column, other_ranks] : column_ranks)
      distribution.rank_correlations[other_column] =
          compute_rank_correlation(ranks, other_ranks, sample_weights);
    column_ranks[column] = std::move(ranks);
    entries.push_back({make_entry_name(column), format_distribution(distribution)});
  }
  return entries;
}

std::optional<ColumnDistribution> read_column_distribution(const Model& model, ColumnIndex column) {
  const auto entry =
      std::ranges::find(model.metadata, make_entry_name(column), &MetadataEntry::name);
  if (entry == model.metadata.end() || model.schema.is_categorical(column) ||
      model.schema.is_text(column))
    return std::nullopt;
  const std::string_view text = entry->value;
  const size_t separator_index = text.find(';');
  const std::vector<double> numbers = parse_number_list(text.substr(0, separator_index));
  if (numbers.size() < 3 || !(numbers[0] >= 0 && numbers[0] <= 1) ||
      !(numbers[1] >= 1 && numbers[1] <= static_cast<double>(numbers.size() - 2)))
    return std::nullopt;
  auto position = numbers.begin() + 2 + static_cast<ptrdiff_t>(numbers[1]);
  ColumnDistribution distribution{.missing_fraction = numbers[0],
                                  .quantile_means = {numbers.begin() + 2, position}};
  for (; position != numbers.end(); position += 2) {
    if (position + 1 == numbers.end() || !(position[0] >= 0 && position[0] < column) ||
        !(std::abs(position[1]) <= 1))
      return std::nullopt;
    distribution.rank_correlations[static_cast<ColumnIndex>(position[0])] = position[1];
  }
  if (separator_index == std::string_view::npos) return distribution;
  distribution.residual = parse_residual(text.substr(separator_index + 1), column);
  if (!distribution.residual) return std::nullopt;
  return distribution;
}

}  // namespace gbdt
