#include "binning/binned_dataset.hpp"

#include <algorithm>

#include "binning/bin_mapper.hpp"

namespace gbdt {
namespace {

bool is_high_cardinality(const ColumnSchema& column) {
  return column.categories.size() > kMaxSetSplitCategories;
}

bool is_numeric(const ColumnSchema& column) { return !column.is_categorical && !column.is_text; }

TableView select_numeric_columns(const Schema& schema, const TableView& table) {
  TableView numeric_table{table.row_count, {}};
  for (size_t column = 0; column < table.columns.size(); ++column) {
    if (is_numeric(schema.columns[column])) numeric_table.columns.push_back(table.columns[column]);
  }
  return numeric_table;
}

void copy_category_ids(const Column& category_ids, size_t row_count, int32_t* out) {
  for_each_value<double>(category_ids, row_count, [&](size_t row, double id) {
    out[row] = std::isnan(id) ? -1 : static_cast<int32_t>(id);
  });
}

// Populates `dataset`, which has only its schema and row count, in one pass over `batches`.
void populate_dataset(BinnedDataset& dataset, const TableBatchSource& batches,
                      std::span<const Feature> features, ThreadPool& pool,
                      const TableBinner* binner = nullptr) {
  std::vector<int32_t*> id_cursors;
  std::vector<TextColumnBuilder> text_builders;
  for (ColumnIndex column = 0; column < dataset.schema->columns.size(); ++column) {
    const ColumnSchema& column_schema = dataset.schema->columns[column];
    if (column_schema.is_text) text_builders.emplace_back(column);
    if (!is_high_cardinality(column_schema)) continue;
    const auto category_ids = std::make_shared<AlignedBuffer<int32_t>>(dataset.row_count());
    dataset.high_cardinality_columns.push_back(
        {column, column_schema.categories.size(), category_ids});
    id_cursors.push_back(category_ids->data());
  }
  // Copies the text and high-cardinality columns during the pass that bins the other columns.
  const auto for_each_batch = [&](const auto& bin_batch) {
    batches([&](const TableView& batch) {
      bin_batch(batch);
      for (TextColumnBuilder& builder : text_builders) builder.append_batch(batch);
      for (size_t i = 0; i < id_cursors.size(); ++i) {
        copy_category_ids(batch.columns[dataset.high_cardinality_columns[i].column],
                          batch.row_count, id_cursors[i]);
        id_cursors[i] += batch.row_count;
      }
    });
  };
  if (binner != nullptr) {
    binner->append_features(dataset.matrix, for_each_batch, features, pool);
  } else {
    dataset.matrix.append_features(for_each_batch, 0, features, pool);
  }
  for (const TextColumnBuilder& builder : text_builders)
    dataset.text_columns.push_back(builder.get_column());
}

}  // namespace

std::vector<Feature> make_features(const Schema& schema,
                                   const std::vector<BinThresholds>& numeric_thresholds) {
  std::vector<Feature> features;
  auto next = numeric_thresholds.begin();
  for (ColumnIndex column = 0; column < schema.columns.size(); ++column) {
    const ColumnSchema& column_schema = schema.columns[column];
    if (is_numeric(column_schema)) {
      if (!next->is_constant) append_features(next->thresholds, column, column, features);
      ++next;
    } else if (!column_schema.categories.empty() && !is_high_cardinality(column_schema)) {
      features.push_back({.slot = column,
                          .column = column,
                          .thresholds = make_category_thresholds(column_schema.categories.size()),
                          .is_categorical = true});
    }
  }
  return features;
}

void append_features(std::span<const double> thresholds, SlotIndex slot, ColumnIndex column,
                     std::vector<Feature>& features) {
  for (size_t begin = 0; begin == 0 || begin < thresholds.size(); begin += kMaxThresholds) {
    const auto chunk =
        thresholds.subspan(begin, std::min(kMaxThresholds, thresholds.size() - begin));
    features.push_back(
        {.slot = slot, .column = column, .thresholds = {chunk.begin(), chunk.end()}});
  }
}

BinnedDataset BinnedDataset::build(std::shared_ptr<const Schema> schema, const TableView& table,
                                   size_t max_bins, ThreadPool& pool, const TableBinner* binner) {
  BinnedDataset dataset{
      .schema = std::move(schema), .max_bins = max_bins, .matrix = BinnedMatrix(table.row_count)};
  if (table.sparse) {
    const CscMatrix csc(*table.sparse, table.row_count, pool);
    dataset.matrix.append_features(
        csc, make_features(*dataset.schema, find_bin_thresholds(csc, max_bins, pool)), pool);
  } else {
    const auto thresholds = find_bin_thresholds(select_numeric_columns(*dataset.schema, table),
                                                RowDistribution(table.row_count), max_bins, pool);
    populate_dataset(dataset, make_single_batch_source(table),
                     make_features(*dataset.schema, thresholds), pool, binner);
  }
  return dataset;
}

BinnedDataset BinnedDataset::build(std::shared_ptr<const Schema> schema,
                                   const TableBatchSource& batches,
                                   const RowDistribution& row_distribution, size_t max_bins,
                                   const std::string& storage_directory, ThreadPool& pool) {
  BinnedDataset dataset{
      .schema = std::move(schema),
      .max_bins = max_bins,
      .matrix = BinnedMatrix(row_distribution.local_row_count(), storage_directory)};
  const auto numeric_batches = [&](const auto& visit) {
    batches([&](const TableView& batch) { visit(select_numeric_columns(*dataset.schema, batch)); });
  };
  const size_t numeric_count = std::ranges::count_if(dataset.schema->columns, is_numeric);
  const auto thresholds =
      find_bin_thresholds(numeric_batches, numeric_count, row_distribution, max_bins, pool);
  populate_dataset(dataset, batches, make_features(*dataset.schema, thresholds), pool);
  return dataset;
}

void BinnedDataset::add_high_cardinality_column(SlotIndex column, size_t category_count,
                                                const Column& category_ids) {
  const auto copied_ids = std::make_shared<AlignedBuffer<int32_t>>(row_count());
  copy_category_ids(category_ids, row_count(), copied_ids->data());
  high_cardinality_columns.push_back({column, category_count, copied_ids});
}

BinnedDataset BinnedDataset::apply_bins(const TableView& table, ThreadPool& pool,
                                        const TableBinner* binner) const {
  if (!table.sparse)
    return apply_bins(make_single_batch_source(table), table.row_count, pool, binner);
  BinnedDataset dataset{
      .schema = schema, .max_bins = max_bins, .matrix = BinnedMatrix(table.row_count)};
  dataset.matrix.append_features(CscMatrix(*table.sparse, table.row_count, pool), matrix.features(),
                                 pool);
  return dataset;
}

BinnedDataset BinnedDataset::apply_bins(const TableBatchSource& batches, size_t total_row_count,
                                        ThreadPool& pool, const TableBinner* binner) const {
  BinnedDataset dataset{.schema = schema,
                        .max_bins = max_bins,
                        .matrix = BinnedMatrix(total_row_count, matrix.storage_directory())};
  populate_dataset(dataset, batches, matrix.features(), pool, binner);
  return dataset;
}

BinnedDataset BinnedDataset::allgather(const RowDistribution& row_distribution) const {
  BinnedDataset global_dataset{.schema = schema,
                               .max_bins = max_bins,
                               .matrix = matrix.allgather(row_distribution),
                               .high_cardinality_columns = high_cardinality_columns};
  for (HighCardinalityColumn& column : global_dataset.high_cardinality_columns) {
    const auto read_ids = [&](size_t, IndexRange rows, int32_t* out) {
      std::copy_n(&(*column.category_ids)[rows.begin], rows.size(), out);
    };
    const AlignedBuffer<int32_t> padded_ids =
        row_distribution.allgather_columns<int32_t>(1, read_ids);
    const auto global_ids = std::make_shared<AlignedBuffer<int32_t>>(global_dataset.row_count());
    std::copy_n(padded_ids.data(), global_dataset.row_count(), global_ids->data());
    column.category_ids = global_ids;
  }
  for (const TextColumn& column : text_columns)
    global_dataset.text_columns.push_back(column.allgather(row_distribution));
  return global_dataset;
}

BinnedDataset BinnedDataset::select_rows(std::span<const RowIndex> row_indices,
                                         ThreadPool& pool) const {
  BinnedDataset subset{.schema = schema,
                       .max_bins = max_bins,
                       .matrix = matrix.select_rows(row_indices, pool),
                       .high_cardinality_columns = high_cardinality_columns};
  for (HighCardinalityColumn& column : subset.high_cardinality_columns) {
    AlignedBuffer<int32_t> selected_ids(row_indices.size());
    std::ranges::transform(row_indices, selected_ids.data(),
                           [&](RowIndex row) { return (*column.category_ids)[row]; });
    column.category_ids = std::make_shared<AlignedBuffer<int32_t>>(std::move(selected_ids));
  }
  for (const TextColumn& column : text_columns)
    subset.text_columns.push_back(column.select_rows(row_indices));
  return subset;
}

}  // namespace gbdt
