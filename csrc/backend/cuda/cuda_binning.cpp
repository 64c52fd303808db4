#include "backend/cuda/cuda_binning.hpp"

#include <mutex>

namespace gbdt::cuda {
namespace {

// Writes the bins of consecutive chunks of rows to device memory.
class BinWriter {
 public:
  // Feature i reads column column_indices[i] of each chunk.
  BinWriter(Stream& stream, std::span<const Feature> features,
            std::span<const uint32_t> column_indices, size_t row_count, ThreadPool& pool)
      : stream_(stream),
        features_(features),
        row_count_(row_count),
        bins_(stream.device(), features.size() * row_count) {
    std::vector<double> thresholds;
    for (size_t i = 0; i < features.size(); ++i) {
      layouts_.push_back({.column_index = column_indices[i],
                          .count = static_cast<uint32_t>(features[i].thresholds.size()),
                          .offset = thresholds.size()});
      std::ranges::copy(features[i].thresholds, std::back_inserter(thresholds));
    }
    thresholds_ = stream.make_device_copy(thresholds, pool);
  }

  void append_rows(const DeviceTable& chunk) {
    stream_.launch(MapToBinsArguments{.columns = stream_.stage(chunk.columns),
                                      .row_count = chunk.row_count,
                                      .features = stream_.stage(layouts_),
                                      .feature_count = layouts_.size(),
                                      .thresholds = thresholds_.data(),
                                      .bins = bins_.data() + next_row_,
                                      .bin_stride = row_count_},
                   count_group_blocks(chunk.row_count, layouts_.size()));
    stream_.synchronize();
    next_row_ += chunk.row_count;
  }

  void append_to_matrix(BinnedMatrix& matrix, ThreadPool& pool) {
    GBDT_ASSERT(next_row_ == matrix.row_count());
    const std::vector<BinIndex*> host_columns =
        matrix.append_device_features(features_, bins_.storage(), row_count_);
    stream_.download_matrix(bins_.data(), {row_count_, features_.size()}, pool,
                            [&](size_t feature, IndexRange rows, const BinIndex* bins) {
                              std::copy_n(bins, rows.size(), host_columns[feature] + rows.begin);
                            });
  }

 private:
  Stream& stream_;
  std::span<const Feature> features_;
  size_t row_count_;
  size_t next_row_ = 0;
  std::vector<FeatureThresholds> layouts_;
  DeviceBuffer<double> thresholds_;
  DeviceBuffer<BinIndex> bins_;
};

void append_table_features(Stream& stream, const DeviceTable& table,
                           std::span<const Feature> features, BinnedMatrix& matrix,
                           ThreadPool& pool) {
  std::vector<uint32_t> column_indices;
  for (const Feature& feature : features) column_indices.push_back(feature.slot);
  BinWriter writer(stream, features, column_indices, table.row_count, pool);
  writer.append_rows(table);
  writer.append_to_matrix(matrix, pool);
}

std::vector<BinThresholds> find_table_thresholds(Stream& stream, const DeviceTable& table,
                                                 size_t max_bins, ThreadPool& pool) {
  std::mutex mutex;
  DeviceBuffer<double> values;
  const auto read_columns = [&](IndexRange column_range, const RowSubset& rows, double* out) {
    const std::scoped_lock lock(mutex);
    const size_t row_count = rows ? rows->size() : table.row_count;
    const size_t value_count = column_range.size() * row_count;
    stream.launch(
        GatherValuesArguments{
            .columns = stream.stage(
                std::span(table.columns).subspan(column_range.begin, column_range.size())),
            .column_count = column_range.size(),
            .row_indices = rows ? stream.stage(*rows) : nullptr,
            .row_count = row_count,
            .out = values.reserve(stream.device(), value_count)},
        ceil_div(value_count, kThreadsPerBlock));
    ThreadPool calling_thread(1);
    stream.download(values.data(), {out, value_count}, calling_thread);
    stream.synchronize();
  };
  return find_bin_thresholds(read_columns, table.row_count, table.columns.size(), max_bins, pool);
}

// The schema of unnamed floating-point columns does not depend on their values.
std::shared_ptr<const Schema> make_numeric_schema(size_t column_count, ThreadPool& pool) {
  InputTable table;
  table.row_count = 1;
  table.columns.resize(column_count);
  for (InputColumn& column : table.columns) column.values = Column::make_zeros();
  auto schema = std::make_shared<Schema>(make_initial_schema(table));
  infer_schema_and_encode(*schema, table, std::nullopt, pool);
  return schema;
}

}  // namespace

void CudaTableBinner::append_features(BinnedMatrix& matrix, const TableBatchSource& batches,
                                      std::span<const Feature> features, ThreadPool& pool) const {
  std::vector<SlotIndex> slots;  // the features of one slot are adjacent
  std::vector<uint32_t> column_indices;
  for (const Feature& feature : features) {
    if (slots.empty() || slots.back() != feature.slot) slots.push_back(feature.slot);
    column_indices.push_back(slots.size() - 1);
  }
  Stream stream(device_);
  BinWriter writer(stream, features, column_indices, matrix.row_count(), pool);
  TableUploader uploader(stream);
  const size_t chunk_rows = TableUploader::choose_chunk_rows(slots.size());
  batches([&](const TableView& batch) {
    std::vector<Column> columns(slots.size());
    std::ranges::transform(slots, columns.begin(),
                           [&](SlotIndex slot) { return batch.columns[slot]; });
    for (size_t i = 0; i < ceil_div(batch.row_count, chunk_rows); ++i) {
      writer.append_rows(uploader.upload_rows(
          columns, IndexRange{0, batch.row_count}.get_chunk(i, chunk_rows), pool));
    }
  });
  writer.append_to_matrix(matrix, pool);
}

BinnedDataset bin_device_table(const Device& device, const DeviceTable& table, size_t max_bins,
                               ThreadPool& pool) {
  Stream stream(device);
  BinnedDataset dataset{.schema = make_numeric_schema(table.columns.size(), pool),
                        .max_bins = max_bins,
                        .matrix = BinnedMatrix(table.row_count)};
  const std::vector<Feature> features =
      make_features(*dataset.schema, find_table_thresholds(stream, table, max_bins, pool));
  append_table_features(stream, table, features, dataset.matrix, pool);
  return dataset;
}

BinnedDataset apply_bins_to_device_table(const Device& device, const DeviceTable& table,
                                         const BinnedDataset& training, ThreadPool& pool) {
  GBDT_ASSERT(table.columns.size() == training.schema->columns.size());
  Stream stream(device);
  BinnedDataset dataset{.schema = training.schema,
                        .max_bins = training.max_bins,
                        .matrix = BinnedMatrix(table.row_count)};
  append_table_features(stream, table, training.matrix.features(), dataset.matrix, pool);
  return dataset;
}

}  // namespace gbdt::cuda
