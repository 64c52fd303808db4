#include "features/linear_design.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/table_gather.hpp"
#include "features/derived_features.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {
namespace {

// Limits the influence of outliers on a slope. Each input is clipped to the interval between this
// quantile and its complement, widened by a quarter at each end but not beyond the observed range.
constexpr double kClippedFraction = 0.005;

// Appends the input's bounds and center to `node`, and returns node.compute_term() of each value.
std::vector<double> add_linear_input(std::vector<double> values,
                                     std::span<const double> row_weights, LinearNode& node) {
  std::vector<double> finite_values;
  std::ranges::copy_if(values, std::back_inserter(finite_values),
                       [](double value) { return std::abs(value) < 1e150; });
  if (finite_values.empty()) finite_values.push_back(0);
  const auto get_order_statistic = [&](size_t rank) {
    std::ranges::nth_element(finite_values, finite_values.begin() + static_cast<ptrdiff_t>(rank));
    return finite_values[rank] + 0.0;  // converts -0, which a sparse table drops, to 0
  };
  const auto clipped_count =
      static_cast<size_t>(kClippedFraction * static_cast<double>(finite_values.size()));
  const double low_quantile = get_order_statistic(clipped_count);
  const double high_quantile = get_order_statistic(finite_values.size() - 1 - clipped_count);
  const double margin = (high_quantile - low_quantile) / 4;
  const double low =
      node.lower_bounds.emplace_back(std::max(low_quantile - margin, get_order_statistic(0)));
  const double high = node.upper_bounds.emplace_back(
      std::min(high_quantile + margin, get_order_statistic(finite_values.size() - 1)));
  double weighted_sum = 0;
  double weight_sum = 0x1p-900;
  for (size_t row = 0; row < values.size(); ++row) {
    if (std::isnan(values[row])) continue;
    weighted_sum += row_weights[row] * (std::clamp(values[row], low, high) - low);
    weight_sum += row_weights[row];
  }
  node.centers.push_back(low + weighted_sum / weight_sum);
  // If training has no missing values, one at inference is imputed with the median. This matches
  // the trees, which route it to the child with the larger cover.
  const bool has_missing =
      std::ranges::any_of(values, [](double value) { return std::isnan(value); });
  node.missing_terms.push_back(
      has_missing ? 0 : get_order_statistic(finite_values.size() / 2) - node.centers.back());
  for (double& value : values) value = node.compute_term(node.centers.size() - 1, value);
  return values;
}

struct TermScale {
  double scale;     // the factor that standardized the term
  double term_std;  // of the term divided by its input's range
};

// Scales `term`, which is that of the last input of `node`, to variance 1. Sets `weighted_term` to
// the result times `row_weights` and `term_std`. `row_weights` must sum to 1.
TermScale standardize_term(std::span<double> term, std::span<const double> row_weights,
                           const LinearNode& node, std::span<double> weighted_term) {
  const double range = node.upper_bounds.back() - node.lower_bounds.back();
  const double inverse_range = range > 1e-150 ? 1 / range : 0;
  for (size_t row = 0; row < term.size(); ++row) {
    term[row] *= inverse_range;
    weighted_term[row] = row_weights[row] * term[row];
  }
  const double term_std = std::max(std::sqrt(compute_dot_product(term, weighted_term)), 1e-9);
  for (double& value : term) value /= term_std;
  return {.scale = inverse_range / term_std, .term_std = term_std};
}

// Returns `table` with `slots` as dense columns, unless they would need too much memory. Reading
// one column of a CSR matrix visits all of its entries.
TableView densify_slots(const TableView& table, std::span<const SlotIndex> slots,
                        ThreadPool& pool) {
  constexpr size_t kMaxDenseValueCount = size_t{16} << 20;
  if (!table.sparse || slots.size() * table.row_count > kMaxDenseValueCount) return table;
  TableView dense_table{table.row_count, std::vector(table.column_count(), Column::make_zeros())};
  std::vector<double*> columns;
  for (const SlotIndex slot : slots) {
    columns.push_back(
        keep_alive(dense_table.owners, AlignedBuffer<double>(table.row_count)).data());
    dense_table.columns[slot] = Column::from_values(columns.back());
  }
  pool.parallel_for_blocks(table.row_count, [&](IndexRange block) {
    SlotBuffer buffer(table, 0);
    buffer.select_block(block);
    for (size_t j = 0; j < slots.size(); ++j)
      buffer.read_values(slots[j], columns[j] + block.begin);
  });
  return dense_table;
}

}  // namespace

double compute_dot_product(std::span<const double> left, std::span<const double> right) {
  std::array<double, 8> sums{};
  size_t first = 0;
  for (; first + sums.size() <= left.size(); first += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += left[first + lane] * right[first + lane];
  }
  for (; first < left.size(); ++first) sums[0] += left[first] * right[first];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// Uses Cholesky factorization.
void solve_ridge_system(std::vector<std::vector<double>> lower, double penalty,
                        std::span<double> right_side) {
  for (size_t i = 0; i < lower.size(); ++i) {
    lower[i][i] += penalty;
    for (size_t j = 0; j <= i; ++j) {
      const double remainder =
          lower[i][j] - compute_dot_product(std::span(lower[i]).first(j), lower[j]);
      lower[i][j] = i == j ? std::sqrt(remainder) : remainder / lower[j][j];
    }
    right_side[i] -= compute_dot_product(std::span(lower[i]).first(i), right_side);
    right_side[i] /= lower[i][i];
  }
  for (size_t i = lower.size(); i-- > 0;) {
    right_side[i] /= lower[i][i];
    for (size_t j = 0; j < i; ++j) right_side[j] -= lower[i][j] * right_side[i];
  }
}

LinearNode make_standardizing_node(SlotIndex input, std::vector<double> values,
                                   std::vector<double> row_weights) {
  const double weight_sum = std::accumulate(row_weights.begin(), row_weights.end(), 0.0);
  for (double& weight : row_weights) weight /= weight_sum;
  LinearNode node;
  node.inputs = {input};
  std::vector<double> term = add_linear_input(std::move(values), row_weights, node);
  std::vector<double> weighted_term(term.size());
  node.weights = {standardize_term(term, row_weights, node, weighted_term).scale};
  return node;
}

LinearDesign::LinearDesign(const TableView& table, const RowDistribution& row_distribution,
                           size_t max_row_count, std::vector<SlotIndex> inputs,
                           std::span<const SlotIndex> sparse_inputs, const Vector& row_weights,
                           ThreadPool& pool)
    : table_(densify_slots(table, inputs, pool)),
      sparse_(table, row_distribution, max_row_count, sparse_inputs, row_weights, pool) {
  node_.inputs = std::move(inputs);
  TableView input_table = table_;  // only the input columns are gathered
  if (!table_.sparse) {
    input_table.columns.clear();
    for (const SlotIndex slot : node_.inputs) input_table.columns.push_back(table_.columns[slot]);
  }
  const TableView sample = allgather_row_sample(input_table, row_distribution, max_row_count);
  Vector weighted_term(sample.row_count);
  for (size_t j = 0; j < node_.inputs.size(); ++j) {
    pool.throw_if_cancelled();
    Vector values = read_table_column(sample, table_.sparse ? node_.inputs[j] : j);
    Vector& term = terms_.emplace_back(add_linear_input(std::move(values), row_weights, node_));
    const auto [scale, term_std] = standardize_term(term, row_weights, node_, weighted_term);
    scales_.push_back(scale);
    Vector& correlations = correlations_.emplace_back();
    for (const Vector& other_term : terms_)
      correlations.push_back(compute_dot_product(other_term, weighted_term) / term_std);
  }
}

double LinearDesign::estimate_degrees_of_freedom(double hessian_sum, double penalty) const {
  double total = static_cast<double>(terms_.size()) * hessian_sum / (hessian_sum + penalty);
  for (size_t j = 0; j < sparse_.input_count(); ++j) {
    const double input_hessian = sparse_.get_variance(j) * hessian_sum;
    total += input_hessian / (input_hessian + penalty);
  }
  return total;
}

LinearDesign::Vector LinearDesign::multiply_transposed(const Vector& row_values) const {
  Vector products;
  products.reserve(input_count() + 1);
  for (const Vector& term : terms_) products.push_back(compute_dot_product(term, row_values));
  const double value_sum = std::accumulate(row_values.begin(), row_values.end(), 0.0);
  sparse_.append_transposed_products(row_values, value_sum, products);
  products.push_back(value_sum);
  return products;
}

// The inputs are centered, so the intercept's equation is decoupled.
LinearDesign::Vector LinearDesign::solve_regularized(double penalty, Vector right_side) const {
  solve_ridge_system(correlations_, penalty, right_side);
  for (size_t j = terms_.size(); j < input_count(); ++j) right_side[j] /= get_variance(j) + penalty;
  return right_side;
}

LinearNode LinearDesign::make_dense_node(std::span<const Vector> coefficients) const {
  LinearNode node = node_;
  for (const Vector& output : coefficients) {
    for (size_t j = 0; j < terms_.size(); ++j) node.weights.push_back(output[j] * scales_[j]);
    node.biases.push_back(output.back());
  }
  return node;
}

LinearNode LinearDesign::make_node(std::span<const Vector> coefficients) const {
  LinearNode node = make_dense_node(coefficients);
  const Vector dense_weights = std::exchange(node.weights, {});
  sparse_.append_inputs(node);
  for (size_t k = 0; k < coefficients.size(); ++k) {
    std::copy_n(dense_weights.data() + k * terms_.size(), terms_.size(),
                std::back_inserter(node.weights));
    sparse_.append_weights(std::span(coefficients[k]).subspan(terms_.size()), node);
  }
  return node;
}

TableView LinearDesign::compute_scores(std::span<const Vector> coefficients,
                                       ThreadPool& pool) const {
  const Node dense_node = make_dense_node(coefficients);
  TableView scores =
      terms_.empty()
          ? TableView{table_.row_count, std::vector(coefficients.size(), Column::make_zeros())}
          : evaluate_nodes({&dense_node, 1}, table_, pool);
  for (size_t k = 0; sparse_.input_count() > 0 && k < coefficients.size(); ++k) {
    Vector& values =
        keep_alive(scores.owners, terms_.empty() ? Vector(scores.row_count, coefficients[k].back())
                                                 : read_table_column(scores, k));
    sparse_.add_products(std::span(coefficients[k]).subspan(terms_.size()), values);
    scores.columns[k] = Column::from_values(values.data());
  }
  return scores;
}

}  // namespace gbdt
