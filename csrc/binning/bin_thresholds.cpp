#include "binning/bin_thresholds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "data/table_gather.hpp"
#include "runtime/aligned_buffer.hpp"
#include "runtime/assert.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

constexpr size_t kSampleRowsPerBin = 128;
constexpr size_t kMinSampleRows = 32768;
// A column with at most this many distinct values, or `max_bins`, is not sampled.
constexpr size_t kMaxExactDistinctValues = 1024;
constexpr size_t kColumnsPerCacheLine = 16;
// A column that is dominated by its mode gets bins in proportion to its other rows. Otherwise a
// wide sparse table would have about as many bins as entries. A value that recurs in
// kMinRecurringRows rows may be informative by itself, so it raises the limit.
constexpr uint64_t kRowsPerSparseBin = 32;
constexpr uint64_t kMinRecurringRows = 4;
constexpr uint64_t kMinSparseBins = 16;

// Returns a threshold in [low, high).
double compute_threshold_between(double low, double high) {
  GBDT_ASSERT(low < high);
  const double midpoint = std::min(std::midpoint(low, high), std::numeric_limits<double>::max());
  return midpoint >= low && midpoint < high ? midpoint : low;
}

RowSubset sample_quantile_rows(const RowDistribution& row_distribution, size_t max_bins) {
  return row_distribution.sample_rows(std::max(kMinSampleRows, kSampleRowsPerBin * max_bins));
}

// The sample of a small table has every row, and sorting it is faster than hashing unless values
// repeat often. The counter's limit therefore shrinks with `row_count`.
ValueCounter make_value_counter(size_t row_count, size_t max_bins) {
  return ValueCounter(std::min(std::max(kMaxExactDistinctValues, max_bins), row_count / 16 + 1));
}

// Calls visit(column_range) in parallel for groups of adjacent columns. A group is read together,
// so that each cache line of a row-major table is loaded once.
template <class Visit>
void for_each_column_group(size_t column_count, ThreadPool& pool, const Visit& visit) {
  const size_t group_size =
      std::clamp<size_t>(ceil_div(column_count, pool.size()), 1, kColumnsPerCacheLine);
  pool.parallel_for(ceil_div(column_count, group_size), [&](size_t task_index, size_t) {
    visit(IndexRange{0, column_count}.get_chunk(task_index, group_size));
  });
}

// `counters` has one element for each column in `column_range`.
void count_column_values(const TableView& table, IndexRange column_range, ValueCounter* counters,
                         ThreadPool& pool) {
  Block<double> values;
  for_each_block({0, table.row_count}, [&](IndexRange block) {
    if (block.begin % (64 * kBlockRows) == 0) pool.throw_if_cancelled();
    for (size_t i = 0; i < column_range.size(); ++i) {
      if (counters[i].has_exceeded_limit()) continue;
      table.columns[column_range.begin + i].read(block, values.data());
      counters[i].add({values.data(), block.size()});
    }
  });
}

// Copies each column in `column_range` to get_destination(column), unless that is null.
template <class GetDestination>
void read_column_group(const TableView& table, IndexRange column_range,
                       const GetDestination& get_destination) {
  for_each_block({0, table.row_count}, [&](IndexRange block) {
    for (size_t column = column_range.begin; column < column_range.end; ++column) {
      if (double* out = get_destination(column))
        table.columns[column].read(block, out + block.begin);
    }
  });
}

// Reads `sample` only if `counter` has exceeded its limit.
BinThresholds find_column_thresholds(const ValueCounter& counter, std::span<const double> sample,
                                     size_t max_bins) {
  const bool is_exact = !counter.has_exceeded_limit();
  const auto value_counts = is_exact ? counter.get_sorted_counts() : sort_and_count(sample);
  return {.thresholds = choose_thresholds(value_counts, max_bins),
          .is_constant = is_exact && value_counts.size() + (counter.has_missing() ? 1 : 0) <= 1};
}

// Counts the values of a column of `row_count` rows, except NaN.
std::vector<ValueCount> count_sparse_values(std::span<const double> stored_values, size_t row_count,
                                            double absent_value) {
  std::vector<ValueCount> value_counts = sort_and_count(stored_values);
  if (row_count > stored_values.size() && !std::isnan(absent_value)) {
    value_counts.insert(
        std::ranges::lower_bound(value_counts, absent_value, {}, &ValueCount::value),
        {absent_value, row_count - stored_values.size()});
  }
  return value_counts;
}

BinThresholds find_sparse_column_thresholds(const CscMatrix& matrix, size_t column,
                                            const std::vector<bool>& is_sampled, size_t sample_size,
                                            size_t max_bins) {
  const IndexRange entries = matrix.get_entry_range(column);
  std::vector<double> stored_values(entries.size());
  matrix.values.read(entries, stored_values.data());
  std::vector<ValueCount> value_counts =
      count_sparse_values(stored_values, matrix.row_count, matrix.absent_value);
  const bool has_missing =
      (std::isnan(matrix.absent_value) && entries.size() < matrix.row_count) ||
      std::ranges::any_of(stored_values, [](double value) { return std::isnan(value); });
  const bool is_constant = value_counts.size() + (has_missing ? 1 : 0) <= 1;
  if (value_counts.size() > std::max(kMaxExactDistinctValues, max_bins)) {
    size_t sampled_count = 0;
    for (size_t i = 0; i < stored_values.size(); ++i) {
      if (is_sampled[matrix.row_indices[entries.begin + i]])
        stored_values[sampled_count++] = stored_values[i];
    }
    value_counts = count_sparse_values({stored_values.data(), sampled_count}, sample_size,
                                       matrix.absent_value);
  }
  return {.thresholds = choose_thresholds(value_counts, max_bins), .is_constant = is_constant};
}

}  // namespace

std::vector<double> choose_thresholds(std::span<const ValueCount> value_counts, size_t max_bins) {
  uint64_t row_count = 0;
  uint64_t mode_row_count = 0;
  uint64_t recurring_value_count = 0;
  for (const ValueCount& entry : value_counts) {
    row_count += entry.count;
    recurring_value_count += entry.count >= kMinRecurringRows ? 1 : 0;
    mode_row_count = std::max(mode_row_count, entry.count);
  }
  if (const uint64_t non_mode_row_count = row_count - mode_row_count;
      non_mode_row_count < row_count / 10) {
    max_bins =
        std::min<size_t>(max_bins, std::max({kMinSparseBins, non_mode_row_count / kRowsPerSparseBin,
                                             2 * recurring_value_count}));
  }
  // A frequent value gets a dedicated bin. The other values are divided among the shared bins.
  const auto is_frequent = [&](size_t i) { return value_counts[i].count * max_bins >= row_count; };
  uint64_t shared_row_count = row_count;
  size_t dedicated_bin_count = 0;
  for (size_t i = 0; i < value_counts.size(); ++i) {
    if (!is_frequent(i)) continue;
    shared_row_count -= value_counts[i].count;
    ++dedicated_bin_count;
  }
  std::vector<double> thresholds;
  thresholds.reserve(std::min(value_counts.size(), max_bins));
  uint64_t bin_row_count = 0;
  for (size_t i = 0; i + 1 < value_counts.size() && thresholds.size() + 1 < max_bins; ++i) {
    const size_t remaining_bin_count = max_bins - thresholds.size();
    bool should_close_bin = value_counts.size() - i <= remaining_bin_count;
    if (is_frequent(i)) {
      --dedicated_bin_count;
      should_close_bin = true;
    } else {
      bin_row_count += value_counts[i].count;
      const size_t shared_bin_count =
          remaining_bin_count - std::min(remaining_bin_count, dedicated_bin_count);
      // The bin is closer to the mean size of a shared bin without the next value than with it.
      const bool is_full =
          (2 * bin_row_count + value_counts[i + 1].count) * shared_bin_count > 2 * shared_row_count;
      should_close_bin =
          should_close_bin || is_full || (is_frequent(i + 1) && shared_bin_count > 0);
    }
    if (!should_close_bin) continue;
    thresholds.push_back(
        compute_threshold_between(value_counts[i].value, value_counts[i + 1].value));
    shared_row_count -= bin_row_count;
    bin_row_count = 0;
  }
  return thresholds;
}

std::vector<BinThresholds> find_bin_thresholds(const TableView& table,
                                               const RowDistribution& row_distribution,
                                               size_t max_bins, ThreadPool& pool) {
  const size_t column_count = table.columns.size();
  if (row_distribution.is_distributed()) {
    return find_bin_thresholds(make_single_batch_source(table), column_count, row_distribution,
                               max_bins, pool);
  }
  const TableView sample = table.select_rows(sample_quantile_rows(row_distribution, max_bins));
  std::vector<BinThresholds> thresholds(column_count);
  for_each_column_group(column_count, pool, [&](IndexRange group) {
    std::vector<ValueCounter> counters(group.size(), make_value_counter(table.row_count, max_bins));
    count_column_values(table, group, counters.data(), pool);
    AlignedBuffer<double> sample_values(group.size() * sample.row_count);
    const auto get_column_sample = [&](size_t column) {
      return &sample_values[(column - group.begin) * sample.row_count];
    };
    read_column_group(sample, group, [&](size_t column) {
      return counters[column - group.begin].has_exceeded_limit() ? get_column_sample(column)
                                                                 : nullptr;
    });
    for (size_t column = group.begin; column < group.end; ++column) {
      pool.throw_if_cancelled();
      thresholds[column] = find_column_thresholds(
          counters[column - group.begin], {get_column_sample(column), sample.row_count}, max_bins);
    }
  });
  return thresholds;
}

std::vector<BinThresholds> find_bin_thresholds(const TableBatchSource& batches, size_t column_count,
                                               const RowDistribution& row_distribution,
                                               size_t max_bins, ThreadPool& pool) {
  const RowSubset sample_rows = sample_quantile_rows(row_distribution, max_bins);
  const RowDistribution sample_distribution = row_distribution.select_rows(sample_rows);
  require_memory(8.0 * static_cast<double>(column_count * sample_distribution.global_row_count()),
                 "sampling rows for the bin thresholds");
  std::vector<ValueCounter> counters(
      column_count, make_value_counter(row_distribution.global_row_count(), max_bins));
  TableView sample{sample_distribution.local_row_count(), {}};
  AlignedBuffer<double> sample_values(column_count * sample.row_count);
  for (size_t column = 0; column < column_count; ++column)
    sample.columns.push_back(Column::from_values(&sample_values[column * sample.row_count]));
  size_t row_offset = 0;
  size_t sample_offset = 0;
  batches([&](const TableView& batch) {
    const TableView batch_sample =
        batch.select_rows(slice_subset(sample_rows, {row_offset, row_offset + batch.row_count}));
    for_each_column_group(column_count, pool, [&](IndexRange group) {
      count_column_values(batch, group, &counters[group.begin], pool);
      read_column_group(batch_sample, group, [&](size_t column) {
        return &sample_values[column * sample.row_count + sample_offset];
      });
    });
    row_offset += batch.row_count;
    sample_offset += batch_sample.row_count;
  });
  if (row_distribution.is_distributed()) {
    MessageWriter writer;
    for (const ValueCounter& counter : counters) counter.serialize(writer);
    row_distribution.communicator().allgather(writer, [&](MessageReader& reader) {
      for (ValueCounter& counter : counters) counter.merge(reader);
    });
  }
  sample = allgather_table(sample, sample_distribution);
  std::vector<BinThresholds> thresholds(column_count);
  pool.parallel_for(column_count, [&](size_t column, size_t) {
    const auto* column_sample = static_cast<const double*>(sample.columns[column].data);
    thresholds[column] =
        find_column_thresholds(counters[column], {column_sample, sample.row_count}, max_bins);
  });
  return thresholds;
}

std::vector<BinThresholds> find_bin_thresholds(const ColumnReader& read_columns, size_t row_count,
                                               size_t column_count, size_t max_bins,
                                               ThreadPool& pool) {
  const RowSubset sample_rows = sample_quantile_rows(RowDistribution(row_count), max_bins);
  const size_t sample_size = sample_rows ? sample_rows->size() : row_count;
  AlignedBuffer<double> samples(column_count * sample_size);
  read_columns({0, column_count}, sample_rows, samples.data());
  const auto count_values = [&](std::span<const double> values) {
    ValueCounter counter = make_value_counter(row_count, max_bins);
    for_each_block({0, values.size()}, [&](IndexRange block) {
      if (!counter.has_exceeded_limit()) counter.add(values.subspan(block.begin, block.size()));
    });
    return counter;
  };
  std::vector<BinThresholds> thresholds(column_count);
  pool.parallel_for(column_count, [&](size_t column, size_t) {
    const std::span<const double> sample(&samples[column * sample_size], sample_size);
    ValueCounter counter = count_values(sample);
    if (sample_rows && !counter.has_exceeded_limit()) {
      AlignedBuffer<double> values(row_count);
      read_columns({column, column + 1}, std::nullopt, values.data());
      counter = count_values(values.span());
    }
    thresholds[column] = find_column_thresholds(counter, sample, max_bins);
  });
  return thresholds;
}

std::vector<BinThresholds> find_bin_thresholds(const CscMatrix& matrix, size_t max_bins,
                                               ThreadPool& pool) {
  const RowSubset sample_rows = sample_quantile_rows(RowDistribution(matrix.row_count), max_bins);
  std::vector<bool> is_sampled(matrix.row_count, !sample_rows);
  if (sample_rows) {
    for (const RowIndex row : *sample_rows) is_sampled[row] = true;
  }
  const size_t sample_size = sample_rows ? sample_rows->size() : matrix.row_count;
  std::vector<BinThresholds> thresholds(matrix.column_count());
  pool.parallel_for(thresholds.size(), [&](size_t column, size_t) {
    thresholds[column] =
        find_sparse_column_thresholds(matrix, column, is_sampled, sample_size, max_bins);
  });
  return thresholds;
}

}  // namespace gbdt
