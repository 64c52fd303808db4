#include "binning/binned_matrix.hpp"

#include <algorithm>
#include <numeric>

#include "binning/block_reader.hpp"
#include "binning/transpose.hpp"
#include "runtime/assert.hpp"
#include "runtime/buckets.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// Training is faster on dense storage if a column has fewer rows than this for each entry.
constexpr size_t kMinSparseRowsPerEntry = 6;
// Keeps the BinMappers of a task in cache, and gives a table with few rows many tasks.
constexpr size_t kFeaturesPerTask = 128;

struct SparseBinStorage {
  std::vector<RowIndex> row_indices;
  std::vector<BinIndex> bins;
};

// output_rows[row] lists the rows of the result that are copies of `row`.
SparseBinStorage select_sparse_rows(const BinColumn& column, const BucketIndex& output_rows) {
  std::vector<std::pair<RowIndex, BinIndex>> entries;
  for (size_t i = 0; i < column.row_indices.size(); ++i) {
    for (const RowIndex output_row : output_rows[column.row_indices[i]])
      entries.emplace_back(output_row, column.bins[i]);
  }
  if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);
  SparseBinStorage storage{std::vector<RowIndex>(entries.size()),
                           std::vector<BinIndex>(entries.size())};
  for (size_t i = 0; i < entries.size(); ++i)
    std::tie(storage.row_indices[i], storage.bins[i]) = entries[i];
  return storage;
}

void densify_bins(const BinColumn& column, IndexRange rows, BinIndex* out) {
  std::fill_n(out, rows.size(), column.default_bin);
  size_t entry =
      std::ranges::lower_bound(column.row_indices, rows.begin) - column.row_indices.begin();
  for (; entry < column.row_indices.size() && column.row_indices[entry] < rows.end; ++entry) {
    out[column.row_indices[entry] - rows.begin] = column.bins[entry];
  }
}

}  // namespace

void interleave_columns(std::span<const BinIndex* const> columns, size_t row_count,
                        BinIndex* row_major) {
  get_kernels<TransposeKernels>().transpose_columns(columns, row_count, columns.size(), row_major);
}

AlignedBuffer<uint8_t> BinnedMatrix::allocate_storage(size_t byte_count) const {
  constexpr size_t kMinFileBytes = size_t{1} << 16;
  if (!storage_directory_.empty() && byte_count >= kMinFileBytes)
    return {byte_count, storage_directory_};
  require_memory(static_cast<double>(byte_count), "binning the table");
  return AlignedBuffer<uint8_t>(byte_count);
}

std::vector<BinIndex*> BinnedMatrix::allocate_dense_columns(size_t feature_count) {
  // An odd number of cache lines, so that the features map to different cache sets.
  const size_t stride = round_up(row_count_, 128) + 64;
  BinIndex* data = keep_alive(owners_, allocate_storage(stride * feature_count)).data();
  std::vector<BinIndex*> columns(feature_count);
  for (size_t feature = 0; feature < feature_count; ++feature)
    columns[feature] = data + feature * stride;
  return columns;
}

void BinnedMatrix::append_features(const TableBatchSource& batches, size_t first_slot,
                                   std::span<const Feature> new_features, ThreadPool& pool) {
  const std::vector<BinIndex*> dense_columns = allocate_dense_columns(new_features.size());
  features_.insert(features_.end(), new_features.begin(), new_features.end());
  for (const BinIndex* bins : dense_columns) bin_columns_.push_back({.bins = bins});
  const IndexRange all_features{0, new_features.size()};
  const size_t group_count = ceil_div(all_features.size(), kFeaturesPerTask);
  size_t row_offset = 0;
  batches([&](const TableView& batch) {
    const size_t rows_per_task =
        std::clamp(round_up(batch.row_count * group_count / (4 * pool.size()), kBlockRows),
                   4 * kBlockRows, 64 * kBlockRows);
    const size_t task_count = ceil_div(batch.row_count, rows_per_task) * group_count;
    pool.parallel_for(task_count, [&](size_t task_index, size_t) {
      const IndexRange group = all_features.get_chunk(task_index % group_count, kFeaturesPerTask);
      const IndexRange rows =
          IndexRange{0, batch.row_count}.get_chunk(task_index / group_count, rows_per_task);
      std::vector<BinMapper> mappers;
      for (size_t feature = group.begin; feature < group.end; ++feature)
        mappers.emplace_back(new_features[feature].thresholds);
      for_each_block(rows, [&](IndexRange block) {
        BlockReader reader(batch.columns, block);
        for (size_t feature = group.begin; feature < group.end; ++feature) {
          reader.map_to_bins(mappers[feature - group.begin],
                             new_features[feature].slot - first_slot,
                             dense_columns[feature] + row_offset + block.begin);
        }
      });
    });
    row_offset += batch.row_count;
  });
}

void BinnedMatrix::append_features(const CscMatrix& matrix, std::span<const Feature> new_features,
                                   ThreadPool& pool) {
  const auto get_entries = [&](size_t feature) {
    return matrix.get_entry_range(new_features[feature].slot);
  };
  const auto is_dense = [&](size_t feature) {
    return get_entries(feature).size() * kMinSparseRowsPerEntry > row_count_;
  };
  std::vector<size_t> offsets{0};  // into `sparse_bins`, with the padding that BinMapper needs
  std::vector<size_t> dense_indices{0};  // into `dense_columns`
  for (size_t feature = 0; feature < new_features.size(); ++feature) {
    offsets.push_back(offsets.back() + round_up(get_entries(feature).size(), 64));
    dense_indices.push_back(dense_indices.back() + (is_dense(feature) ? 1 : 0));
  }
  BinIndex* sparse_bins = keep_alive(owners_, AlignedBuffer<BinIndex>(offsets.back())).data();
  const std::vector<BinIndex*> dense_columns = allocate_dense_columns(dense_indices.back());
  keep_alive(owners_, matrix.row_index_owners);
  const size_t first_new_feature = features_.size();
  features_.insert(features_.end(), new_features.begin(), new_features.end());
  bin_columns_.resize(features_.size());
  pool.parallel_for(new_features.size(), [&](size_t feature, size_t) {
    const BinMapper mapper(new_features[feature].thresholds);
    const IndexRange entries = get_entries(feature);
    BinIndex* entry_bins = sparse_bins + offsets[feature];
    for_each_block(entries, [&](IndexRange block) {
      BlockReader({&matrix.values, 1}, block)
          .map_to_bins(mapper, 0, entry_bins + (block.begin - entries.begin));
    });
    BinColumn& column = bin_columns_[first_new_feature + feature];
    column = {.bins = entry_bins,
              .is_sparse = true,
              .default_bin = mapper.map_to_bins(matrix.absent_value),
              .row_indices = {matrix.row_indices + entries.begin, entries.size()}};
    if (!is_dense(feature)) return;
    BinIndex* dense_bins = dense_columns[dense_indices[feature]];
    densify_bins(column, {0, row_count_}, dense_bins);
    column = {.bins = dense_bins};
  });
}

std::vector<BinIndex*> BinnedMatrix::append_device_features(
    std::span<const Feature> new_features, const std::shared_ptr<const BinIndex>& device_bins,
    size_t device_stride) {
  std::vector<BinIndex*> dense_columns = allocate_dense_columns(new_features.size());
  keep_alive(owners_, device_bins);
  features_.insert(features_.end(), new_features.begin(), new_features.end());
  for (size_t i = 0; i < new_features.size(); ++i) {
    bin_columns_.push_back(
        {.bins = dense_columns[i], .device_bins = device_bins.get() + i * device_stride});
  }
  return dense_columns;
}

void BinnedMatrix::densify_features(std::span<const FeatureIndex> features) {
  for (const FeatureIndex feature : features) {
    if (!bin_columns_[feature].is_sparse) continue;
    BinIndex* dense_bins = allocate_dense_columns(1).front();
    densify_bins(bin_columns_[feature], {0, row_count_}, dense_bins);
    bin_columns_[feature] = {.bins = dense_bins};
  }
}

BinnedMatrix BinnedMatrix::select_rows(std::span<const RowIndex> row_indices,
                                       ThreadPool& pool) const {
  BinnedMatrix subset(row_indices.size(), storage_directory_);
  subset.features_ = features_;
  subset.bin_columns_ = bin_columns_;
  const size_t feature_count = bin_columns_.size();
  const size_t sparse_count = std::ranges::count(bin_columns_, true, &BinColumn::is_sparse);
  std::vector<BinIndex*> free_list = subset.allocate_dense_columns(feature_count - sparse_count);
  std::vector<BinIndex*> dense_columns(feature_count);
  for (size_t feature = feature_count; feature-- > 0;) {
    if (bin_columns_[feature].is_sparse) continue;
    dense_columns[feature] = free_list.back();
    free_list.pop_back();
  }
  auto& sparse_columns = keep_alive(
      subset.owners_, std::vector<SparseBinStorage>(sparse_count > 0 ? feature_count : 0));
  const auto get_source_row = [&](size_t output_row) { return row_indices[output_row]; };
  const BucketIndex output_rows = sparse_count > 0
                                      ? BucketIndex(row_indices.size(), row_count_, get_source_row)
                                      : BucketIndex(0, 0, get_source_row);
  pool.parallel_for(feature_count, [&](size_t feature, size_t) {
    if (bin_columns_[feature].is_sparse) {
      sparse_columns[feature] = select_sparse_rows(bin_columns_[feature], output_rows);
      subset.bin_columns_[feature].row_indices = sparse_columns[feature].row_indices;
      subset.bin_columns_[feature].bins = sparse_columns[feature].bins.data();
    } else {
      const BinIndex* source = bin_columns_[feature].bins;
      std::ranges::transform(row_indices, dense_columns[feature],
                             [source](RowIndex row) { return source[row]; });
      subset.bin_columns_[feature] = {.bins = dense_columns[feature]};
    }
  });
  return subset;
}

BinnedMatrix BinnedMatrix::allgather(const RowDistribution& row_distribution) const {
  BinnedMatrix global_matrix(row_distribution.global_row_count());
  global_matrix.features_ = features_;
  const auto read_column = [&](size_t feature, IndexRange rows, BinIndex* out) {
    std::copy_n(get_dense_bins(feature) + rows.begin, rows.size(), out);
  };
  const AlignedBuffer<BinIndex>& bins =
      keep_alive(global_matrix.owners_,
                 row_distribution.allgather_columns<BinIndex>(features_.size(), read_column));
  const size_t stride = round_up(global_matrix.row_count_, 8);
  for (size_t feature = 0; feature < features_.size(); ++feature)
    global_matrix.bin_columns_.push_back({.bins = &bins[feature * stride]});
  return global_matrix;
}

size_t BinnedMatrix::count_stored_bins() const {
  size_t total = 0;
  for (const BinColumn& column : bin_columns_)
    total += column.is_sparse ? column.row_indices.size() : row_count_;
  return total;
}

const BinIndex* BinnedMatrix::read_bins(size_t feature, IndexRange rows, BinIndex* scratch) const {
  GBDT_ASSERT(feature < bin_columns_.size() && rows.end <= row_count_);
  if (!bin_columns_[feature].is_sparse) return bin_columns_[feature].bins + rows.begin;
  densify_bins(bin_columns_[feature], rows, scratch);
  return scratch;
}

}  // namespace gbdt
