#include "duplicates/sketch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// The columns of a wide table that do not fit in the sketch are hashed into this many.
constexpr size_t kHashedColumnCount = 8;
constexpr size_t kMaxLabelColumnCount = 8;
constexpr size_t kLabelSampleSize = 2048;
constexpr uint8_t kMissingPosition = 255;
constexpr double kMaxValuePosition = kMissingPosition - kMaxColumnDistance;

uint8_t* allocate_bytes(Sketch& sketch) {
  return keep_alive(sketch.owners, AlignedBuffer<uint8_t>(sketch.row_count(), 0)).data();
}

// A source is a binned feature or, indexed after those, a high-cardinality column. Returns the
// source indices in descending order of bin count.
std::vector<size_t> sort_sources(const BinnedDataset& dataset) {
  const std::vector<Feature>& features = dataset.matrix.features();
  std::vector<size_t> sources(features.size() + dataset.high_cardinality_columns.size());
  std::iota(sources.begin(), sources.end(), 0);
  std::ranges::stable_sort(sources, std::greater(), [&](size_t source) {
    return source < features.size() ? features[source].bin_count() : size_t{256};
  });
  return sources;
}

// Adds a hash of each row's value to `hashes`. Bin `zero_bin` adds nothing, so that dense and
// sparse storage give the same sums.
void add_feature_hashes(const BinnedMatrix& matrix, size_t feature, uint8_t* hashes) {
  const std::vector<double>& thresholds = matrix.features()[feature].thresholds;
  const size_t zero_bin = std::ranges::lower_bound(thresholds, 0.0) - thresholds.begin();
  std::array<uint8_t, 256> bin_hashes{};
  for (size_t bin = 0; bin < matrix.features()[feature].bin_count(); ++bin)
    bin_hashes[bin] = bin == zero_bin ? 0 : 1 + sample_integer(derive_seed(0, feature), bin, 255);
  const BinColumn& bin_column = matrix.get_bin_column(feature);
  const size_t stored_count =
      bin_column.is_sparse ? bin_column.row_indices.size() : matrix.row_count();
  for (size_t i = 0; i < stored_count; ++i)
    hashes[bin_column.is_sparse ? bin_column.row_indices[i] : i] += bin_hashes[bin_column.bins[i]];
}

void add_source_hashes(const BinnedDataset& dataset, size_t source, uint8_t* hashes) {
  const size_t feature_count = dataset.matrix.features().size();
  if (source < feature_count) {
    add_feature_hashes(dataset.matrix, source, hashes);
    return;
  }
  const AlignedBuffer<int32_t>& ids =
      *dataset.high_cardinality_columns[source - feature_count].category_ids;
  for (size_t row = 0; row < ids.size(); ++row) hashes[row] += derive_seed(source, ids[row]);
}

void count_bins(Sketch& sketch, ThreadPool& pool) {
  std::vector<std::array<uint64_t, 256>> bin_counts(sketch.columns.size());
  pool.parallel_for(bin_counts.size(), [&](size_t column_index, size_t) {
    for (const uint8_t bin : std::span(sketch.columns[column_index].bins, sketch.row_count()))
      ++bin_counts[column_index][bin];
  });
  sketch.row_distribution.allreduce_sum(std::span(bin_counts));
  const auto global_row_count = static_cast<double>(sketch.row_distribution.global_row_count());
  for (size_t column_index = 0; column_index < bin_counts.size(); ++column_index) {
    std::partial_sum(bin_counts[column_index].begin(), bin_counts[column_index].end(),
                     bin_counts[column_index].begin());
    for (size_t bin = 0; bin < 256; ++bin)
      sketch.columns[column_index].cumulative_frequencies[bin + 1] =
          static_cast<double>(bin_counts[column_index][bin]) / global_row_count;
  }
}

// Returns the midpoint of each bin, divided by 4 so that differences cannot overflow. The outer
// bins are treated as having the width of their neighbors.
std::vector<double> compute_bin_centers(std::vector<double> thresholds) {
  if (thresholds.size() < 2) return {0, 1};
  constexpr double kMaxDouble = std::numeric_limits<double>::max();
  for (double& threshold : thresholds)
    threshold = std::clamp(threshold, -kMaxDouble, kMaxDouble) / 4;
  std::vector<double> centers{thresholds[0] - (thresholds[1] - thresholds[0]) / 2};
  for (size_t i = 1; i < thresholds.size(); ++i)
    centers.push_back((thresholds[i - 1] + thresholds[i]) / 2);
  centers.push_back(thresholds.back() + (thresholds.back() - centers.back()));
  return centers;
}

// Positions are linear in the value and not in the rank, because noise that is added to a discrete
// column reorders its ranks completely.
void set_positions(const Feature& feature, SketchColumn& column) {
  const std::vector<double> centers = compute_bin_centers(feature.thresholds);
  const double non_missing_fraction = column.cumulative_frequencies[feature.missing_bin()];
  const auto find_quantile = [&](double quantile) {
    size_t bin = 0;
    while (bin + 1 < centers.size() &&
           column.cumulative_frequencies[bin + 1] <= quantile * non_missing_fraction)
      ++bin;
    return centers[bin];
  };
  double low = find_quantile(0.01);
  double high = find_quantile(0.99);
  if (low == high) {
    low = centers.front();
    high = centers.back();
  }
  // Not 0.5, which evenly spaced values would hit exactly and round differently in another unit.
  constexpr double kRoundingOffset = 0.4871;
  for (size_t bin = 0; bin < centers.size() && low < high; ++bin) {
    const double fraction = std::clamp((centers[bin] - low) / (high - low), 0.0, 1.0);
    column.positions[bin] = static_cast<uint8_t>(fraction * kMaxValuePosition + kRoundingOffset);
  }
  column.positions[feature.missing_bin()] = kMissingPosition;
}

// Whether the bin widths vary as those of a continuous sample do. On a grid, such as integers or
// dates, the median width is at most twice the smallest, and new rows will repeat the values.
bool has_irregular_bins(const Feature& feature) {
  constexpr size_t kMinWidthCount = 16;
  constexpr double kMinWidthRatio = 2.9;  // not a multiple of 0.5, which a grid could equal exactly
  const std::vector<double> centers = compute_bin_centers(feature.thresholds);
  if (centers.size() <= kMinWidthCount) return false;
  std::vector<double> widths(centers.size() - 1);
  for (size_t i = 0; i < widths.size(); ++i) widths[i] = centers[i + 1] - centers[i];
  std::ranges::sort(widths);
  return widths[widths.size() / 2] > kMinWidthRatio * widths.front();
}

void encode_labels(const Column& labels, const LabelInfo& label_info, uint8_t* encoded) {
  if (label_info.class_count > 0) {
    for_each_value<int64_t>(labels, label_info.row_count, [&](size_t row, int64_t label) {
      encoded[row] = static_cast<uint8_t>(label);
    });
    return;
  }
  const TableView sample = allgather_row_sample({label_info.row_count, {labels}},
                                                label_info.row_distribution, kLabelSampleSize);
  std::vector<double> sorted_labels(sample.row_count);
  sample.columns[0].read({0, sample.row_count}, sorted_labels.data());
  std::ranges::sort(sorted_labels);
  std::array<double, 255> quantiles{};
  for (size_t i = 0; i < quantiles.size(); ++i)
    quantiles[i] = sorted_labels[(i + 1) * sorted_labels.size() / 256];
  for_each_value<double>(labels, label_info.row_count, [&](size_t row, double label) {
    size_t rank = 0;
    for (size_t step = 128; step > 0; step /= 2)
      rank += quantiles[rank + step - 1] < label ? step : 0;
    encoded[row] = rank;
  });
}

}  // namespace

Sketch::Sketch(const BinnedDataset& dataset, const LabelInfo& label_info, ThreadPool& pool)
    : row_distribution(label_info.row_distribution), has_classes(label_info.class_count > 0) {
  const std::vector<Feature>& features = dataset.matrix.features();
  const std::vector<size_t> sources = sort_sources(dataset);
  columns.resize(std::min(sources.size(), kMaxSketchColumnCount));
  const size_t direct_count = sources.size() > kMaxSketchColumnCount
                                  ? kMaxSketchColumnCount - kHashedColumnCount
                                  : sources.size();
  const auto is_feature = [&](size_t column_index) {
    return column_index < direct_count && sources[column_index] < features.size();
  };
  std::vector<uint8_t*> storage(columns.size());
  for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
    if (!is_feature(column_index) || dataset.matrix.get_bin_column(sources[column_index]).is_sparse)
      storage[column_index] = allocate_bytes(*this);
  }
  pool.parallel_for(columns.size(), [&](size_t column_index, size_t) {
    SketchColumn& column = columns[column_index];
    column.is_categorical =
        !is_feature(column_index) || features[sources[column_index]].is_categorical;
    column.bins = is_feature(column_index)
                      ? dataset.matrix.read_bins(sources[column_index], {0, row_count()},
                                                 storage[column_index])
                      : storage[column_index];
    if (column_index >= direct_count) {
      for (size_t i = column_index; i < sources.size(); i += kHashedColumnCount)
        add_source_hashes(dataset, sources[i], storage[column_index]);
    } else if (!is_feature(column_index)) {
      add_source_hashes(dataset, sources[column_index], storage[column_index]);
      column.category_count =
          dataset.high_cardinality_columns[sources[column_index] - features.size()].category_count;
    }
  });
  count_bins(*this, pool);
  for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
    SketchColumn& column = columns[column_index];
    if (column.is_categorical) continue;
    const Feature& feature = features[sources[column_index]];
    set_positions(feature, column);
    column.is_continuous = has_irregular_bins(feature);
    column.has_merged_values = 4 * feature.bin_count() > 3 * dataset.max_bins;
  }
  const size_t label_column_count = std::min(label_info.labels.size(), kMaxLabelColumnCount);
  for (size_t label_index = 0; label_index < label_column_count; ++label_index) {
    uint8_t* encoded = allocate_bytes(*this);
    encode_labels(label_info.labels[label_index], label_info, encoded);
    labels.push_back(encoded);
  }
}

Sketch Sketch::gather_rows(const RowSubset& rows) const {
  if (!rows && !row_distribution.is_distributed()) return *this;
  const RowDistribution selected_distribution = row_distribution.select_rows(rows);
  require_memory(static_cast<double>(selected_distribution.global_row_count() *
                                     (columns.size() + labels.size())),
                 "searching for duplicate rows");
  Sketch gathered = *this;
  gathered.row_distribution = RowDistribution(selected_distribution.global_row_count());
  const auto gather_values = [&](const uint8_t* values) {
    const auto read_range = [&](size_t, IndexRange range, uint8_t* output) {
      for (size_t i = range.begin; i < range.end; ++i) *output++ = values[rows ? (*rows)[i] : i];
    };
    return keep_alive(gathered.owners,
                      selected_distribution.allgather_columns<uint8_t>(1, read_range))
        .data();
  };
  for (SketchColumn& column : gathered.columns) column.bins = gather_values(column.bins);
  for (const uint8_t*& values : gathered.labels) values = gather_values(values);
  return gathered;
}

uint32_t Sketch::compute_distance(size_t row, size_t other_row, ColumnMask mask) const {
  uint32_t distance = 0;
  for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
    const SketchColumn& column = columns[column_index];
    if (has_column(mask, column_index))
      distance += column.compute_distance(column.bins[row], column.bins[other_row]);
  }
  return distance;
}

ColumnMask Sketch::find_equal_columns(size_t row, size_t other_row) const {
  ColumnMask mask = 0;
  for (size_t column_index = 0; column_index < columns.size(); ++column_index)
    mask |= ColumnMask{columns[column_index].bins[row] == columns[column_index].bins[other_row]}
            << column_index;
  return mask;
}

double Sketch::compute_label_distance(size_t row, size_t other_row) const {
  int distance = 0;
  for (const uint8_t* values : labels) {
    const int difference = values[row] - values[other_row];
    distance += has_classes ? static_cast<int>(difference != 0) : difference * difference;
  }
  return distance;
}

}  // namespace gbdt
