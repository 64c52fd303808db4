#include "features/sparse_design.hpp"

#include <algorithm>
#include <cmath>

#include "data/table_gather.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {
namespace {

// An input is clipped at this multiple of its median nonzero magnitude, which limits the influence
// of outliers and of a word that one text repeats.
constexpr double kMaxRelativeMagnitude = 2;

bool is_nonzero(double value) { return std::abs(value) > 0; }

std::vector<std::vector<NonzeroEntry>> read_sample_entries(const TableView& table,
                                                           const RowDistribution& row_distribution,
                                                           size_t max_row_count,
                                                           std::span<const SlotIndex> slots,
                                                           ThreadPool& pool) {
  if (!row_distribution.is_distributed()) {
    return read_nonzero_entries(table.select_rows(row_distribution.sample_rows(max_row_count)),
                                slots, pool);
  }
  // Workers exchange dense columns, so only a few are gathered at a time.
  constexpr size_t kColumnsPerMessage = 64;
  std::vector<std::vector<NonzeroEntry>> entries;
  for (size_t first = 0; first < slots.size(); first += kColumnsPerMessage) {
    TableView columns{table.row_count, {}};
    std::vector<SlotIndex> column_indices;
    for (size_t j = first; j < std::min(first + kColumnsPerMessage, slots.size()); ++j) {
      column_indices.push_back(columns.columns.size());
      columns.columns.push_back(table.columns[slots[j]]);
    }
    std::ranges::move(
        read_nonzero_entries(allgather_row_sample(columns, row_distribution, max_row_count),
                             column_indices, pool),
        std::back_inserter(entries));
  }
  return entries;
}

}  // namespace

std::vector<std::vector<NonzeroEntry>> read_nonzero_entries(const TableView& table,
                                                            std::span<const SlotIndex> slots,
                                                            ThreadPool& pool) {
  std::vector<std::vector<NonzeroEntry>> entries(slots.size());
  // By column of the CSR matrix: its list in `entries`, or null.
  std::vector<std::vector<NonzeroEntry>*> csr_entries(table.sparse ? table.sparse->column_count
                                                                   : 0);
  pool.parallel_for(slots.size(), [&](size_t j, size_t) {
    if (slots[j] < csr_entries.size()) {
      csr_entries[slots[j]] = &entries[j];
      return;
    }
    const std::vector<double> values = read_table_column(table, slots[j]);
    for (RowIndex row = 0; row < values.size(); ++row) {
      if (is_nonzero(values[row])) entries[j].push_back({row, values[row]});
    }
  });
  if (!table.sparse) return entries;
  table.sparse->for_each_entry({0, table.row_count}, [&](size_t row, size_t column, double value) {
    if (csr_entries[column] != nullptr && is_nonzero(value))
      csr_entries[column]->push_back({static_cast<RowIndex>(row), value});
  });
  return entries;
}

SparseDesign::SparseDesign(const TableView& table, const RowDistribution& row_distribution,
                           size_t max_row_count, std::span<const SlotIndex> slots,
                           const Vector& row_weights, ThreadPool& pool) {
  if (slots.empty()) return;
  auto local_entries = read_nonzero_entries(table, slots, pool);
  auto sample_entries =
      !row_distribution.is_distributed() && table.row_count <= max_row_count
          ? local_entries
          : read_sample_entries(table, row_distribution, max_row_count, slots, pool);
  inputs_.resize(slots.size());
  pool.parallel_for(slots.size(), [&](size_t j, size_t) {
    inputs_[j] = {.slot = slots[j],
                  .sample_entries = std::move(sample_entries[j]),
                  .local_entries = std::move(local_entries[j])};
    inputs_[j].fit_scale(row_weights);
  });
}

// Sets the bounds and the scale from `sample_entries`, and applies them to all entries.
void SparseDesign::Input::fit_scale(const Vector& row_weights) {
  Vector magnitudes;
  for (const NonzeroEntry& entry : sample_entries) magnitudes.push_back(std::abs(entry.value));
  if (magnitudes.empty()) magnitudes.push_back(0);
  const auto median = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, median);
  if (*median > 1e-150 && *median < 1e150) {
    scale = 1 / *median;
    const double limit = kMaxRelativeMagnitude * *median;
    for (const NonzeroEntry& entry : sample_entries) {
      lower_bound = std::min(lower_bound, std::max(entry.value, -limit));
      upper_bound = std::max(upper_bound, std::min(entry.value, limit));
    }
  }
  for (std::vector<NonzeroEntry>* entries : {&sample_entries, &local_entries}) {
    for (NonzeroEntry& entry : *entries)
      entry.value = std::clamp(entry.value, lower_bound, upper_bound) * scale;
  }
  double mean_square = 0;
  for (const auto& [row, value] : sample_entries) {
    mean += row_weights[row] * value;
    mean_square += row_weights[row] * value * value;
  }
  variance = std::max(mean_square - mean * mean, 0.0);
}

void SparseDesign::append_transposed_products(const Vector& row_values, double value_sum,
                                              Vector& products) const {
  for (const Input& input : inputs_) {
    double product = -input.mean * value_sum;
    for (const auto& [row, value] : input.sample_entries) product += value * row_values[row];
    products.push_back(product);
  }
}

void SparseDesign::add_products(std::span<const double> coefficients,
                                std::span<double> scores) const {
  double mean_product = 0;
  for (size_t j = 0; j < inputs_.size(); ++j) {
    mean_product += coefficients[j] * inputs_[j].mean;
    for (const auto& [row, value] : inputs_[j].local_entries)
      scores[row] += coefficients[j] * value;
  }
  for (double& score : scores) score -= mean_product;
}

void SparseDesign::append_inputs(LinearNode& node) const {
  for (const Input& input : inputs_) {
    node.inputs.push_back(input.slot);
    node.lower_bounds.push_back(input.lower_bound);
    node.upper_bounds.push_back(input.upper_bound);
    node.centers.push_back(input.scale > 0 ? input.mean / input.scale : 0);
    node.missing_terms.push_back(0 - node.centers.back());  // a missing value counts as 0
  }
}

void SparseDesign::append_weights(std::span<const double> coefficients, LinearNode& node) const {
  for (size_t j = 0; j < inputs_.size(); ++j)
    node.weights.push_back(coefficients[j] * inputs_[j].scale);
}

}  // namespace gbdt
