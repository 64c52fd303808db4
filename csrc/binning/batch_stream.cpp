#include "binning/batch_stream.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "data/column_profile.hpp"
#include "data/sparse_input.hpp"
#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// The maximum number of distinct values stored for a column that is not yet known to be
// categorical.
constexpr size_t kMaxTentativeCategoryCount = 1 << 17;

// The statistics of one column, accumulated over batches.
struct ColumnSummary {
  ColumnProfile profile;
  std::set<Category> categories;
  bool has_all_categories = true;
};

// Merges the column summaries of any number of batches and workers, and infers a schema from them.
class SchemaAccumulator {
 public:
  // `unlimited_columns` are exempt from kMaxTentativeCategoryCount. They are identified by
  // Schema::describe_column.
  SchemaAccumulator(std::set<std::string> unlimited_columns, ThreadPool& pool)
      : unlimited_columns_(std::move(unlimited_columns)), pool_(pool) {}

  void add_batch(const Schema& batch_schema, const InputTable& batch, const RowSubset& rows) {
    const std::vector<size_t> summary_indices = match_batch_columns(batch_schema);
    pool_.parallel_for(summary_indices.size(), [&](size_t column, size_t) {
      const ColumnSchema& column_schema = batch_schema.columns[column];
      const ColumnScan scan(batch.columns[column], column_schema, batch.row_count, rows, pool_);
      ColumnSummary& summary = summaries_[summary_indices[column]];
      summary.profile.merge(
          ColumnProfile(scan, column_schema, batch_schema.has_column_names, pool_));
      if (!column_schema.is_categorical || !summary.has_all_categories) return;
      scan.for_each_entry(pool_, [&](const CategoryView& value, size_t) {
        add_category(summary_indices[column], copy_category(value));
      });
    });
  }

  void serialize(MessageWriter& writer) const {
    writer.write(initial_schema_.has_column_names);
    writer.write(summaries_.size());
    for (const ColumnSchema& column : initial_schema_.columns) writer.write(column.name);
    for (const ColumnSummary& summary : summaries_) {
      summary.profile.serialize(writer);
      writer.write(summary.has_all_categories);
      writer.write(summary.categories.size());
      for (const Category& category : summary.categories) write_category(category, writer);
    }
  }

  void merge_serialized(MessageReader& reader) {
    Schema worker_schema;
    worker_schema.has_column_names = reader.read<bool>();
    worker_schema.columns.resize(reader.read<size_t>());
    for (ColumnSchema& column : worker_schema.columns) column.name = reader.read<std::string>();
    for (const size_t column : match_batch_columns(worker_schema)) {
      summaries_[column].profile.merge(ColumnProfile::deserialize(reader));
      summaries_[column].has_all_categories &= reader.read<bool>();
      for (auto remaining_count = reader.read<size_t>(); remaining_count > 0; --remaining_count)
        add_category(column, read_category(reader));
    }
  }

  // Adds to `incomplete_columns` each categorical column that reached kMaxTentativeCategoryCount.
  Schema infer_schema(std::set<std::string>& incomplete_columns) const {
    Schema schema = initial_schema_;
    for (size_t column = 0; column < summaries_.size(); ++column) {
      const ColumnSummary& summary = summaries_[column];
      summary.profile.infer_column_schema(schema, column);
      ColumnSchema& column_schema = schema.columns[column];
      if (!column_schema.is_categorical) continue;
      column_schema.categories.assign(summary.categories.begin(), summary.categories.end());
      if (!summary.has_all_categories) incomplete_columns.insert(schema.describe_column(column));
    }
    return schema;
  }

 private:
  void add_category(size_t column, Category category) {
    ColumnSummary& summary = summaries_[column];
    if (!summary.has_all_categories) return;
    if (!summary.categories.insert(std::move(category)).second) return;
    if (summary.categories.size() == kMaxTentativeCategoryCount &&
        initial_schema_.columns[column].inference != KindInference::none &&
        !unlimited_columns_.contains(initial_schema_.describe_column(column))) {
      summary.has_all_categories = false;
      summary.categories.clear();
    }
  }

  // Returns, for each column of `batch_schema`, its index in the first batch.
  std::vector<size_t> match_batch_columns(const Schema& batch_schema) {
    const size_t column_count = batch_schema.columns.size();
    if (summaries_.empty()) {
      initial_schema_ = batch_schema;
      summaries_.resize(column_count);
      for (size_t column = 0; column < column_count; ++column)
        index_by_name_[batch_schema.columns[column].name] = column;
    }
    if (batch_schema.has_column_names != initial_schema_.has_column_names ||
        column_count != summaries_.size()) {
      throw_input_error(ErrorArgument{"X"},
                        "'s batches or partitions differ in their columns: one has ",
                        summaries_.size(), initial_schema_.has_column_names ? " named" : " unnamed",
                        " columns, and another has ", column_count,
                        batch_schema.has_column_names ? " named" : " unnamed", " columns");
    }
    std::vector<size_t> indices(column_count);
    for (size_t column = 0; column < column_count; ++column) {
      const auto entry = index_by_name_.find(batch_schema.columns[column].name);
      if (entry == index_by_name_.end()) {
        throw_input_error("only some of X's batches or partitions have ",
                          batch_schema.make_error_column(column));
      }
      indices[column] = batch_schema.has_column_names ? entry->second : column;
    }
    return indices;
  }

  std::set<std::string> unlimited_columns_;
  ThreadPool& pool_;
  Schema initial_schema_;  // of the first batch
  std::map<std::string, size_t> index_by_name_;
  std::vector<ColumnSummary> summaries_;
};

void require_dense_batch(const InputTable& batch) {
  if (batch.sparse)
    throw_input_error(ErrorArgument{"X"}, "'s batches or partitions cannot be sparse");
}

// Appends `batch_lists` to `lists`, and shifts `indices` from the former to the latter.
void append_ngram_lists(const NgramLists& batch_lists, std::span<double> indices,
                        NgramLists& lists) {
  for (double& index : indices) index += static_cast<double>(lists.size());
  for (size_t i = 0; i < batch_lists.size(); ++i) lists.append_hashes(batch_lists[i]);
}

}  // namespace

Schema BatchStream::infer_schema(const std::function<void(Schema&)>& set_column_kinds,
                                 Communicator& communicator, ThreadPool& pool) {
  std::set<std::string> unlimited_columns;
  while (true) {  // runs twice if a categorical column reaches kMaxTentativeCategoryCount
    SchemaAccumulator accumulator(unlimited_columns, pool);
    total_row_count = 0;
    batches([&](const InputTable& batch) {
      require_dense_batch(batch);
      Schema batch_schema = make_initial_schema(batch);
      set_column_kinds(batch_schema);
      const IndexRange batch_range{total_row_count, total_row_count + batch.row_count};
      accumulator.add_batch(batch_schema, batch, slice_subset(row_subset, batch_range));
      total_row_count = batch_range.end;
      if (total_row_count > kMaxTrainingRowCount)
        throw_input_error("one process trains on at most ", kMaxTrainingRowCount, " rows");
    });
    if (communicator.is_distributed()) {
      MessageWriter writer;
      accumulator.serialize(writer);
      communicator.allgather(writer,
                             [&](MessageReader& reader) { accumulator.merge_serialized(reader); });
    } else if (total_row_count == 0) {
      throw_input_error(ErrorArgument{"X"}, " has no rows");
    }
    const size_t previous_unlimited_count = unlimited_columns.size();
    Schema schema = accumulator.infer_schema(unlimited_columns);
    if (unlimited_columns.size() == previous_unlimited_count) return schema;
  }
}

TableBatchSource BatchStream::make_table_source(const Schema& schema, ThreadPool& pool) const {
  return [this, &schema, &pool](const auto& visit) {
    const auto throw_row_count_mismatch = [this] {
      throw_input_error(ErrorArgument{"X"}, " should have ", total_row_count,
                        " rows, but its batches now give another number");
    };
    size_t first_row = 0;
    batches([&](const InputTable& batch) {
      const IndexRange batch_range{first_row, first_row + batch.row_count};
      if (batch_range.end > total_row_count) throw_row_count_mismatch();
      require_dense_batch(batch);
      const RowSubset batch_rows = slice_subset(row_subset, batch_range);
      InputTable dense_batch = batch;
      for (InputColumn& column : dense_batch.columns) {
        if (column.sparse_index) densify_column(column, batch.row_count, dense_batch.owners);
      }
      visit(apply_schema(schema, dense_batch, pool, batch_rows).select_rows(batch_rows));
      first_row = batch_range.end;
    });
    if (first_row != total_row_count) throw_row_count_mismatch();
  };
}

TableView BatchStream::read_columns(const Schema& schema, std::span<const uint8_t> column_mask,
                                    ThreadPool& pool) const {
  const size_t row_count = selected_row_count();
  TableView table{.row_count = row_count,
                  .columns = std::vector<Column>(column_mask.size(), Column::make_zeros())};
  require_memory(8.0 * static_cast<double>(row_count * std::ranges::count(column_mask, 1)),
                 "reading X");
  // For each copied column, its index and the destination of the next batch.
  std::vector<std::pair<size_t, double*>> destinations;
  for (size_t column = 0; column < column_mask.size(); ++column) {
    if (column_mask[column] == 0) continue;
    double* values = keep_alive(table.owners, AlignedBuffer<double>(row_count)).data();
    destinations.emplace_back(column, values);
    table.columns[column] = Column::from_values(values);
  }
  if (destinations.empty()) return table;
  std::map<size_t, std::shared_ptr<NgramLists>> ngram_lists;
  for (const auto& [column, destination] : destinations) {
    if (!schema.is_text(column)) continue;
    ngram_lists[column] = std::make_shared<NgramLists>();
    table.text_columns[column] = ngram_lists[column];
  }
  make_table_source(schema, pool)([&](const TableView& batch) {
    for (auto& [column, destination] : destinations) {
      batch.columns[column].read({0, batch.row_count}, destination);
      if (schema.is_text(column)) {
        append_ngram_lists(*batch.text_columns.at(column), {destination, batch.row_count},
                           *ngram_lists[column]);
      }
      destination += batch.row_count;
    }
  });
  return table;
}

}  // namespace gbdt
