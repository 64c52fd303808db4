#include "loss/weighted_quantile.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxSortedValueCount = 24;

// Returns a pivot near `quantile`, biased toward the median so that the requested value is likely
// to be in the smaller partition.
double choose_pivot(std::span<const WeightedValue> values, double quantile) {
  std::array<double, 63> sample;
  const size_t sample_size = values.size() > 2048 ? sample.size() : 5;
  for (size_t i = 0; i < sample_size; ++i)
    sample[i] = values[sample_stratified_index(values.size(), i, sample_size, values.size())].value;
  const double pivot_quantile = std::clamp(quantile + (quantile < 0.5 ? 0.08 : -0.08), 0.0, 0.999);
  auto* pivot =
      sample.data() + static_cast<size_t>(pivot_quantile * static_cast<double>(sample_size));
  std::nth_element(sample.data(), pivot, sample.data() + sample_size);
  return *pivot;
}

template <class Predicate>
std::span<WeightedValue> filter_in_place(std::span<WeightedValue> values,
                                         const Predicate& predicate) {
  size_t kept_count = 0;
  for (const WeightedValue item : values) {
    values[kept_count] = item;
    kept_count += predicate(item.value) ? 1 : 0;
  }
  return values.first(kept_count);
}

}  // namespace

// Quickselect, with no data-dependent branch within a pass.
double compute_weighted_quantile(std::span<WeightedValue> values, double quantile) {
  GBDT_ASSERT(!values.empty());
  double total_weight = 0;
  for (const WeightedValue& item : values) total_weight += item.weight;
  double target_weight = quantile * total_weight;
  // The smallest value that was discarded for being too high.
  double next_above = std::numeric_limits<double>::quiet_NaN();
  while (values.size() > kMaxSortedValueCount) {
    const double pivot = choose_pivot(values, target_weight / total_weight);
    double weight_below = 0;
    double weight_at_or_below = 0;
    for (const WeightedValue& item : values) {
      weight_below += item.weight * static_cast<int>(item.value < pivot);
      weight_at_or_below += item.weight * static_cast<int>(item.value <= pivot);
    }
    if (target_weight <= weight_below && weight_below > 0) {
      values = filter_in_place(values, [&](double value) { return value < pivot; });
      next_above = pivot;
      total_weight = weight_below;
      continue;
    }
    if (target_weight < weight_at_or_below) return pivot;
    values = filter_in_place(values, [&](double value) { return value > pivot; });
    if (target_weight == weight_at_or_below) {
      for (const WeightedValue& item : values) next_above = std::fmin(next_above, item.value);
      return std::isnan(next_above) ? pivot : (pivot + next_above) / 2;
    }
    if (values.empty()) return pivot;
    target_weight -= weight_at_or_below;
    total_weight = std::max(total_weight - weight_at_or_below, target_weight);
  }
  std::ranges::sort(values, {},
                    [](const WeightedValue& item) { return std::pair(item.value, item.weight); });
  size_t i = 0;
  target_weight -= values[0].weight;
  while (target_weight > 0 && i + 1 < values.size()) {
    ++i;
    target_weight -= values[i].weight;
  }
  if (i + 1 < values.size()) next_above = values[i + 1].value;
  return target_weight == 0 && !std::isnan(next_above) ? (values[i].value + next_above) / 2
                                                       : values[i].value;
}

std::vector<WeightedValue> get_weighted_labels(const LabelInfo& label_info, size_t output) {
  std::vector<WeightedValue> values(label_info.row_count);
  for_each_value<double>(
      label_info.get_labels(output), label_info.row_count,
      [&](size_t row, double label) { values[row] = {label, label_info.get_weight(row)}; });
  if (label_info.offsets.empty()) return values;
  for_each_value<double>(label_info.get_offsets(output), label_info.row_count,
                         [&](size_t row, double offset) { values[row].value -= offset; });
  return values;
}

}  // namespace gbdt
