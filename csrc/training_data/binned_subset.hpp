// Converts a TrainingInput to the binned rows on which a model is trained or validated.
#pragma once

#include <optional>

#include "params/boosting_parameters.hpp"
#include "runtime/types.hpp"
#include "training_data/training_input.hpp"

namespace gbdt {

// A subset of the rows of a TrainingInput, with their bins and labels.
struct BinnedSubset {
  BinnedDataset dataset;
  RowSubset row_subset;  // indices into the TrainingInput
  LabelInfo label_info;
  RowGroups groups;
  TableView
      raw_table{};  // unbinned; set only to derive columns or to evaluate a warm start's trees

  // The nodes that compute derived columns. Each fills one slot after the input columns.
  std::vector<Node> derived_nodes{};
  // The inputs of the linear term, if the fit should learn one.
  std::vector<uint32_t> linear_columns{};

  BinnedSubset() = default;
  BinnedSubset(BinnedDataset binned_dataset, const TrainingInput& input, RowSubset input_rows);

  // `row_indices` are relative to this subset, not to `input`.
  BinnedSubset select_rows(const TrainingInput& input, const std::vector<RowIndex>& row_indices,
                           ThreadPool& pool) const;
  // Returns a subset with the same rows, which shares the storage of the bins.
  BinnedSubset clone(const TrainingInput& input) const;

  // Groups duplicate rows and repeated entities, unless the caller specified groups or queries.
  // Must be called before any column is derived. Collective.
  void infer_groups(ThreadPool& pool);

  // If `input` has batches, reads into `raw_table` the columns that `column_mask` flags. An empty
  // mask selects all columns.
  void load_raw_table(const TrainingInput& input, ThreadPool& pool,
                      std::vector<uint8_t> column_mask = {});
};

// An evaluation set whose metrics are recorded under `name`, and do not affect the model.
struct NamedSubset {
  std::string name;
  const TrainingInput* input;  // the source of `subset`
  BinnedSubset subset;
};

struct TrainValidationSets {
  BinnedSubset training;
  std::optional<BinnedSubset> validation;
};

// Infers the schema and the bin thresholds from `rows` of `table`, and bins those rows. Stores
// their unbinned values in `raw_table`, unless it is null.
BinnedDataset make_dataset(const InputTable& table, const RowSubset& rows,
                           const SharedParameters& parameters, ThreadPool& pool,
                           TableView* raw_table = nullptr, const TableBinner* binner = nullptr);

// The overload for a stream. The bins are stored in `storage_directory`, unless it is empty. On a
// cluster, `distribution` describes the stream's selected rows.
BinnedDataset make_dataset(BatchStream stream, const std::optional<RowDistribution>& distribution,
                           const SharedParameters& parameters, const std::string& storage_directory,
                           ThreadPool& pool);

// Bins the rows of `input` that have a positive weight. `fixed_schema` is the schema of a warm
// start's model, or null to infer one.
BinnedSubset make_binned_subset(const TrainingInput& input, const SharedParameters& parameters,
                                const Schema* fixed_schema, bool needs_raw_table, ThreadPool& pool,
                                const TableBinner* binner = nullptr);

// Bins the rows of `input` that have a positive weight, with the schema and thresholds of
// `training`. If `input` has batches, `raw_table` stays empty until load_raw_table is called. If
// it has a `binned_dataset`, that must have the schema and thresholds of `training`.
BinnedSubset make_validation_subset(const BinnedSubset& training, const TrainingInput& input,
                                    ThreadPool& pool, const TableBinner* binner = nullptr);

}  // namespace gbdt
