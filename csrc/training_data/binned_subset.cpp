#include "training_data/binned_subset.hpp"

#include <algorithm>

#include "duplicates/inference.hpp"
#include "params/feature_constraints.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Returns `rows` of a dataset that the caller has binned. Throws InputError if `parameters` would
// have binned it differently.
BinnedDataset reuse_dataset(const BinnedDataset& dataset, const RowSubset& rows,
                            const SharedParameters& parameters, ThreadPool& pool) {
  if (parameters.max_bins && parameters.get_max_bins() != dataset.max_bins) {
    throw_input_error(ErrorArgument{"max_bins"}, "=", parameters.get_max_bins(),
                      ", but the Dataset was binned with ", dataset.max_bins);
  }
  Schema requested_schema = *dataset.schema;
  apply_column_type_parameters(requested_schema, parameters);
  for (size_t column = 0; column < requested_schema.columns.size(); ++column) {
    if (requested_schema.is_categorical(column) == dataset.schema->is_categorical(column)) continue;
    throw_input_error(ErrorArgument{"categorical_features"}, " has ",
                      requested_schema.make_error_column(column),
                      ", but the Dataset was binned with that column as numeric");
  }
  return rows ? dataset.select_rows(*rows, pool) : dataset;
}

bool is_encoded_identically(const InputTable& table, const Schema& first, const Schema& second) {
  return first.columns == second.columns &&
         (!table.sparse || first.absent_is_missing == second.absent_is_missing);
}

}  // namespace

BinnedSubset::BinnedSubset(BinnedDataset binned_dataset, const TrainingInput& input,
                           RowSubset input_rows)
    : dataset(std::move(binned_dataset)),
      row_subset(std::move(input_rows)),
      label_info(make_label_info(input, row_subset)),
      groups(make_row_groups(input, row_subset)) {}

BinnedSubset BinnedSubset::select_rows(const TrainingInput& input,
                                       const std::vector<RowIndex>& row_indices,
                                       ThreadPool& pool) const {
  std::vector<RowIndex> input_rows = row_indices;
  if (row_subset) {
    for (RowIndex& row : input_rows) row = (*row_subset)[row];
  }
  BinnedSubset selection(dataset.select_rows(row_indices, pool), input, std::move(input_rows));
  if (groups.is_inferred)
    selection.groups = groups.select_rows(row_indices, selection.label_info.row_distribution);
  if (raw_table.column_count() > 0) selection.raw_table = raw_table.select_rows(row_indices);
  selection.derived_nodes = derived_nodes;
  selection.linear_columns = linear_columns;
  return selection;
}

BinnedSubset BinnedSubset::clone(const TrainingInput& input) const {
  BinnedSubset copy(dataset, input, row_subset);
  if (groups.is_inferred) copy.groups = groups;
  copy.raw_table = raw_table;
  copy.derived_nodes = derived_nodes;
  copy.linear_columns = linear_columns;
  return copy;
}

void BinnedSubset::infer_groups(ThreadPool& pool) {
  if (groups.size() == 0) groups = find_duplicate_groups(dataset, label_info, pool);
}

void BinnedSubset::load_raw_table(const TrainingInput& input, ThreadPool& pool,
                                  std::vector<uint8_t> column_mask) {
  if (!input.batches) return;
  column_mask.resize(dataset.schema->columns.size(), 1);
  const BatchStream stream{input.batches, row_subset, input.row_count()};
  raw_table = stream.read_columns(*dataset.schema, column_mask, pool);
}

BinnedDataset make_dataset(BatchStream stream, const std::optional<RowDistribution>& distribution,
                           const SharedParameters& parameters, const std::string& storage_directory,
                           ThreadPool& pool) {
  const auto set_column_kinds = [&](Schema& batch_schema) {
    apply_column_type_parameters(batch_schema, parameters);
  };
  Communicator& communicator =
      distribution ? distribution->communicator() : get_local_communicator();
  const auto schema =
      std::make_shared<Schema>(stream.infer_schema(set_column_kinds, communicator, pool));
  return BinnedDataset::build(schema, stream.make_table_source(*schema, pool),
                              distribution.value_or(RowDistribution(stream.selected_row_count())),
                              parameters.get_max_bins(), storage_directory, pool);
}

BinnedDataset make_dataset(const InputTable& table, const RowSubset& rows,
                           const SharedParameters& parameters, ThreadPool& pool,
                           TableView* raw_table, const TableBinner* binner) {
  auto schema = std::make_shared<Schema>(make_initial_schema(table));
  apply_column_type_parameters(*schema, parameters);
  const TableView encoded = infer_schema_and_encode(*schema, table, rows, pool).select_rows(rows);
  if (raw_table != nullptr) *raw_table = encoded;
  return BinnedDataset::build(schema, encoded, parameters.get_max_bins(), pool, binner);
}

BinnedSubset make_binned_subset(const TrainingInput& input, const SharedParameters& parameters,
                                const Schema* fixed_schema, bool needs_raw_table, ThreadPool& pool,
                                const TableBinner* binner) {
  RowSubset rows = find_positive_weight_rows(input);
  // A Dataset whose schema differs from `fixed_schema` is binned again.
  const size_t max_bins = input.binned_dataset && !parameters.max_bins
                              ? input.binned_dataset->max_bins
                              : parameters.get_max_bins();
  TableView raw_table;
  BinnedDataset dataset;
  if (input.binned_dataset &&
      (fixed_schema == nullptr ||
       is_encoded_identically(input.table, *fixed_schema, *input.binned_dataset->schema))) {
    dataset = reuse_dataset(*input.binned_dataset, rows, parameters, pool);
    if (needs_raw_table && !input.batches)
      raw_table = apply_schema(*dataset.schema, input.table, pool, rows).select_rows(rows);
  } else if (input.batches && fixed_schema != nullptr) {
    const BatchStream stream{input.batches, rows, input.row_count()};
    dataset = BinnedDataset::build(std::make_shared<Schema>(*fixed_schema),
                                   stream.make_table_source(*fixed_schema, pool),
                                   input.get_row_distribution().select_rows(rows), max_bins,
                                   /*storage_directory=*/"", pool);
  } else if (input.batches) {
    dataset = make_dataset({input.batches, rows}, input.get_row_distribution().select_rows(rows),
                           parameters, /*storage_directory=*/"", pool);
  } else if (fixed_schema != nullptr) {
    raw_table = apply_schema(*fixed_schema, input.table, pool, rows).select_rows(rows);
    dataset = BinnedDataset::build(std::make_shared<Schema>(*fixed_schema), raw_table, max_bins,
                                   pool, binner);
  } else {
    dataset = make_dataset(input.table, rows, parameters, pool, &raw_table, binner);
  }
  BinnedSubset subset(std::move(dataset), input, std::move(rows));
  if (input.should_infer_groups) subset.infer_groups(pool);
  if (needs_raw_table) subset.raw_table = std::move(raw_table);
  if (needs_raw_table && fixed_schema != nullptr) subset.load_raw_table(input, pool);
  return subset;
}

BinnedSubset make_validation_subset(const BinnedSubset& training, const TrainingInput& input,
                                    ThreadPool& pool, const TableBinner* binner) {
  RowSubset rows = find_positive_weight_rows(input);
  const Schema& schema = *training.dataset.schema;
  if (input.batches) {
    const BatchStream stream{input.batches, rows, input.row_count()};
    BinnedDataset dataset = training.dataset.apply_bins(stream.make_table_source(schema, pool),
                                                        stream.selected_row_count(), pool);
    return {std::move(dataset), input, rows};
  }
  if (input.binned_dataset) {
    GBDT_ASSERT(input.binned_dataset->schema == training.dataset.schema);
    BinnedSubset subset(
        rows ? input.binned_dataset->select_rows(*rows, pool) : *input.binned_dataset, input, rows);
    if (input.table.sparse || !input.table.columns.empty())
      subset.raw_table = apply_schema(schema, input.table, pool, rows).select_rows(rows);
    return subset;
  }
  TableView raw_table = apply_schema(schema, input.table, pool, rows).select_rows(rows);
  BinnedSubset subset(training.dataset.apply_bins(raw_table, pool, binner), input, std::move(rows));
  subset.raw_table = std::move(raw_table);
  return subset;
}

}  // namespace gbdt
