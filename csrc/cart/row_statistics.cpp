#include "cart/row_statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

// The power of two that scales `absolute_sum` to between 2^29 and 2^30.
double compute_integer_scale(double absolute_sum) {
  const uint64_t exponent = std::bit_cast<uint64_t>(std::max(absolute_sum, 0x1p-900)) >> 52;
  return std::bit_cast<double>((2 * 1023 + 29 - exponent) << 52);
}

// Uses two accumulators to hide the latency of floating-point addition.
template <class Function>
double sum_over_rows(std::span<const SampledRow> rows, const Function& get_term) {
  double even_sum = 0;
  double odd_sum = rows.size() % 2 != 0 ? get_term(rows.back()) : 0;
  for (size_t i = 0; i + 1 < rows.size(); i += 2) {
    even_sum += get_term(rows[i]);
    odd_sum += get_term(rows[i + 1]);
  }
  return even_sum + odd_sum;
}

template <class Function>
StatisticChannel fill_channel(int32_t* values, std::span<const SampledRow> rows,
                              const Function& quantize) {
  int32_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    values[i] = quantize(rows[i]);
    total += values[i];
  }
  return {values, 0, static_cast<uint32_t>(rows.size()), total};
}

}  // namespace

bool is_node_pure(const ForestDataset& dataset, std::span<const SampledRow> rows) {
  GBDT_ASSERT(!rows.empty());
  const SampledRow& first_row = rows.front();
  if (first_row.label != rows.back().label) return false;
  if (dataset.has_class_labels()) return true;  // `rows` are sorted by class
  const size_t target_count = dataset.label_info().labels.size();
  const auto get_labels = [&](const SampledRow& row) {
    return std::span(dataset.get_row_labels(row.row_index), target_count);
  };
  return std::ranges::all_of(rows, [&](const SampledRow& row) {
    return row.label == first_row.label &&
           (target_count == 1 || std::ranges::equal(get_labels(row), get_labels(first_row)));
  });
}

RowStatisticsBuilder::RowStatisticsBuilder(const ForestDataset& dataset, Criterion criterion,
                                           bool needs_row_counts)
    : dataset_(dataset),
      criterion_(criterion),
      needs_row_counts_(needs_row_counts),
      target_centers_(dataset.output_count()) {}

void RowStatisticsBuilder::reset_channels(size_t item_count) {
  targets_.clear();
  if (item_count <= capacity_) return;
  capacity_ = std::max(item_count, capacity_ + capacity_ / 2);
  const size_t target_count = dataset_.has_class_labels() ? 0 : dataset_.output_count();
  values_ = AlignedBuffer<int32_t>(capacity_ * (kFirstTargetChannel + target_count));
  if (needs_row_counts_) std::fill_n(get_channel_values(kRowCountChannel), capacity_, 1);
}

void RowStatisticsBuilder::load_rows(std::span<const SampledRow> rows) {
  reset_channels(rows.size());
  const double total_weight =
      sum_over_rows(rows, [](const SampledRow& row) -> double { return row.weight; });
  const double scale = compute_integer_scale(total_weight);
  weight_scale_ = scale;
  target_scale_ = scale;
  statistics_.weights =
      fill_channel(get_channel_values(kWeightChannel), rows, [scale](const SampledRow& row) {
        return std::max(static_cast<int32_t>(row.weight * scale), 1);
      });
  statistics_.row_counts = {
      .values = needs_row_counts_ ? get_channel_values(kRowCountChannel) : nullptr,
      .end = statistics_.weights.end,
      .total = static_cast<int32_t>(rows.size())};
  statistics_.has_class_targets = dataset_.has_class_labels();
  if (statistics_.has_class_targets) {
    load_class_targets(rows);
  } else {
    load_regression_targets(rows, total_weight);
  }
  statistics_.targets = targets_;
}

void RowStatisticsBuilder::load_class_targets(std::span<const SampledRow> rows) {
  const int32_t* weights = get_channel_values(kWeightChannel);
  for (uint32_t end = 0; end < rows.size();) {
    const uint32_t begin = end;
    int32_t total = 0;
    for (; end < rows.size() && rows[end].label == rows[begin].label; ++end) total += weights[end];
    GBDT_ASSERT(end == rows.size() || rows[end].label > rows[begin].label);
    targets_.push_back({weights, begin, end, total});
  }
}

// For squared error, the labels are centered on the node's mean, so that neither a large offset in
// the target nor an outlier in another node costs precision.
void RowStatisticsBuilder::load_regression_targets(std::span<const SampledRow> rows,
                                                   double total_weight) {
  // Calls body(get_label) for target `k`. The first target is read without indirection.
  const auto visit_target = [&](size_t k, const auto& body) {
    if (k == 0) {
      body([](const SampledRow& row) { return row.label; });
    } else {
      body([&](const SampledRow& row) { return dataset_.get_row_labels(row.row_index)[k]; });
    }
  };
  double max_absolute_sum = 0;
  for (size_t k = 0; k < target_centers_.size(); ++k) {
    visit_target(k, [&](const auto& get_label) {
      const auto get_weighted_label = [&](const SampledRow& row) {
        return row.weight * get_label(row);
      };
      const double center = criterion_ == Criterion::squared_error
                                ? sum_over_rows(rows, get_weighted_label) / total_weight
                                : 0;
      target_centers_[k] = center;
      const double absolute_sum = sum_over_rows(rows, [&](const SampledRow& row) {
        return row.weight * std::abs(get_label(row) - center);
      });
      max_absolute_sum = std::max(max_absolute_sum, absolute_sum);
    });
  }
  const double scale = compute_integer_scale(max_absolute_sum);
  target_scale_ = scale;
  for (size_t k = 0; k < target_centers_.size(); ++k) {
    visit_target(k, [&](const auto& get_label) {
      const auto quantize = [&, center = target_centers_[k]](const SampledRow& row) {
        return static_cast<int32_t>(row.weight * (get_label(row) - center) * scale);
      };
      targets_.push_back(fill_channel(get_channel_values(kFirstTargetChannel + k), rows, quantize));
    });
  }
}

void RowStatisticsBuilder::load_condensed(
    const RowStatisticsBuilder& source, std::span<const std::pair<uint32_t, BinIndex>> stored_bins,
    BinIndex default_bin, BinIndex* output_bins) {
  const RowStatistics& full = source.statistics_;
  reset_channels(stored_bins.size() + full.targets.size());
  int32_t* weights = get_channel_values(kWeightChannel);
  int32_t* row_counts = needs_row_counts_ ? get_channel_values(kRowCountChannel) : nullptr;
  const size_t regression_target_count = full.has_class_targets ? 0 : full.targets.size();
  uint32_t item_count = 0;
  // A segment holds the weights of one class or, for regression, of all items.
  for (const StatisticChannel& segment :
       full.has_class_targets ? full.targets : std::span(&full.weights, 1)) {
    const size_t stored_count =
        std::ranges::lower_bound(stored_bins, std::pair(segment.end, BinIndex{0})) -
        stored_bins.begin();
    const uint32_t begin = item_count;
    const auto condense_channel = [&](int32_t* output, const int32_t* input, int32_t remainder) {
      for (size_t i = 0; i < stored_count; ++i) {
        output[begin + i] = input[stored_bins[i].first];
        remainder -= output[begin + i];
      }
      output[begin + stored_count] = remainder;
    };
    const uint32_t row_count = segment.end - segment.begin;
    condense_channel(weights, segment.values, segment.total);
    if (needs_row_counts_)
      condense_channel(row_counts, full.row_counts.values, static_cast<int32_t>(row_count));
    for (size_t k = 0; k < regression_target_count; ++k) {
      condense_channel(get_channel_values(kFirstTargetChannel + k), full.targets[k].values,
                       full.targets[k].total);
    }
    for (size_t i = 0; i < stored_count; ++i) output_bins[begin + i] = stored_bins[i].second;
    output_bins[begin + stored_count] = default_bin;
    item_count += stored_count + (stored_count < row_count ? 1 : 0);
    if (full.has_class_targets) targets_.push_back({weights, begin, item_count, segment.total});
    stored_bins = stored_bins.subspan(stored_count);
  }
  for (size_t k = 0; k < regression_target_count; ++k) {
    targets_.push_back(
        {get_channel_values(kFirstTargetChannel + k), 0, item_count, full.targets[k].total});
  }
  GBDT_ASSERT(stored_bins.empty() && item_count <= capacity_);
  statistics_ = {.weights = {weights, 0, item_count, full.weights.total},
                 .row_counts = {row_counts, 0, item_count, full.row_counts.total},
                 .targets = targets_,
                 .has_class_targets = full.has_class_targets};
}

double RowStatisticsBuilder::convert_to_gain(float proxy_gain) const {
  if (criterion_ == Criterion::squared_error)
    return proxy_gain * (weight_scale_ / target_scale_) / target_scale_;
  const float gain_in_bits = proxy_gain * std::numbers::log2e_v<float>;
  return (criterion_ == Criterion::entropy ? gain_in_bits : proxy_gain) / target_scale_;
}

}  // namespace gbdt
