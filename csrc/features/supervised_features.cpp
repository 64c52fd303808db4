#include "features/supervised_features.hpp"

#include <algorithm>

#include "features/derived_features.hpp"
#include "features/linear_term.hpp"
#include "predict/engines/engine_cache.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxLinearInputCount = 128;

std::vector<SlotIndex> select_numeric_linear_columns(const BinnedSubset& subset) {
  const Schema& schema = *subset.dataset.schema;
  std::vector<SlotIndex> columns;
  std::ranges::copy_if(subset.linear_columns, std::back_inserter(columns), [&](ColumnIndex column) {
    return !schema.is_categorical(column) && !schema.is_text(column);
  });
  return columns;
}

// Returns a table with the raw columns of `subset` and `encoded_values`, each at its slot index.
// The slots of derived features, which lie between them, are zeros and are never read.
TableView make_slot_table(const BinnedSubset& subset, const TableView& encoded_values,
                          size_t derived_slot_count) {
  TableView table = subset.raw_table;
  for (const TextColumn& text : subset.dataset.text_columns) text.copy_to(table);
  table.columns.resize(table.columns.size() + derived_slot_count, Column::make_zeros());
  table.columns.insert(table.columns.end(), encoded_values.columns.begin(),
                       encoded_values.columns.end());
  return table;
}

void add_init_model_scores(const WarmStartModel& warm_start, TableView table, ScoreMatrix& scores,
                           ThreadPool& pool) {
  for (const Node& node : warm_start.feature_nodes) {  // a node may read the previous ones
    const TableView values = evaluate_nodes({&node, 1}, table, pool);
    std::ranges::copy(values.columns, std::back_inserter(table.columns));
    std::ranges::copy(values.owners, std::back_inserter(table.owners));
  }
  if (warm_start.linear_term) {
    const Node node = *warm_start.linear_term;
    const TableView values = evaluate_nodes({&node, 1}, table, pool);
    for (size_t k = 0; k < values.columns.size(); ++k) {
      for_each_value<double>(values.columns[k], table.row_count,
                             [&](size_t row, double value) { *scores.data_at(k, row) += value; });
    }
  }
  const EnsembleNode& ensemble = warm_start.ensemble;
  const EngineCache cache(ensemble, table.column_count(), table.column_count());
  const BatchEngine& engine = cache.get_compiled_batch_engine(pool);
  std::vector<std::unique_ptr<BatchEngine::BlockInputs>> inputs(pool.size());
  for (auto& worker_inputs : inputs) worker_inputs = engine.make_inputs();
  pool.parallel_for(ceil_div(table.row_count, kBlockRows), [&](size_t task, size_t worker) {
    SlotBuffer slots(table, 0);
    slots.select_block(IndexRange{0, table.row_count}.get_chunk(task, kBlockRows));
    engine.prepare_inputs(slots, *inputs[worker]);
    for (size_t tree = 0; tree < ensemble.trees.size(); ++tree)
      engine.add_leaf_values(tree, *inputs[worker], scores.data_at(0, slots.block().begin),
                             scores.stride());
  });
}

}  // namespace

SupervisedFeatures::SupervisedFeatures(const BinnedSubset& subset, ScoredDataset& training,
                                       Loss& loss, const Model* init_model, double learning_rate,
                                       uint64_t seed, ThreadPool& pool)
    : training_subset_(subset),
      pool_(pool),
      target_encoder_(subset, loss, training.scores, seed, pool),
      nodes_(target_encoder_.nodes) {
  std::vector<SlotIndex> inputs = select_linear_inputs();
  std::vector<SlotIndex> sparse_inputs;
  if (is_sparse_linear_term(subset.linear_columns))
    sparse_inputs = select_numeric_linear_columns(subset);
  if (!inputs.empty() || !sparse_inputs.empty()) {
    linear_term_ = fit_linear_term(
        make_slot_table(subset, target_encoder_.ordered_values, subset.derived_nodes.size()),
        std::move(inputs), sparse_inputs, loss, training.scores, learning_rate, pool);
  }
  if (init_model != nullptr) {
    warm_start_.emplace(*init_model, target_encoder_.nodes);
    std::ranges::copy(warm_start_->feature_nodes, std::back_inserter(nodes_));
  }
  append_encoded_features(subset, target_encoder_.ordered_values, training);
}

TableView SupervisedFeatures::append_features(const BinnedSubset& subset,
                                              ScoredDataset& scored_dataset) const {
  append_rotation_features(training_subset_, subset.raw_table, scored_dataset.matrix, pool_);
  const TableView encoded_values = target_encoder_.transform_dataset(subset.dataset, pool_);
  append_encoded_features(subset, encoded_values, scored_dataset);
  return compute_linear_scores(subset, encoded_values);
}

std::vector<Tree> SupervisedFeatures::release_init_trees() {
  return warm_start_ ? std::move(warm_start_->ensemble.trees) : std::vector<Tree>();
}

// Returns the dense inputs. A categorical or text column contributes its encoded outputs except the
// last, which is a count.
std::vector<SlotIndex> SupervisedFeatures::select_linear_inputs() const {
  if (training_subset_.linear_columns.empty()) return {};
  const Schema& schema = *training_subset_.dataset.schema;
  std::vector<SlotIndex> inputs;
  if (!is_sparse_linear_term(training_subset_.linear_columns))
    inputs = select_numeric_linear_columns(training_subset_);
  size_t slot = target_encoder_.first_slot();
  for (const Node& node : target_encoder_.nodes) {
    const SlotIndex source_slot = get_input_slots(node)[0];
    const bool is_selected = source_slot >= schema.columns.size() ||
                             std::ranges::count(training_subset_.linear_columns, source_slot) > 0;
    for (size_t k = 0;
         is_selected && k + 1 < get_output_count(node) && inputs.size() < kMaxLinearInputCount; ++k)
      inputs.push_back(slot + k);
    slot += get_output_count(node);
  }
  return inputs;
}

TableView SupervisedFeatures::compute_linear_scores(const BinnedSubset& subset,
                                                    const TableView& encoded_values) const {
  if (!linear_term_) return {};
  const Node node = *linear_term_;
  return evaluate_nodes(
      {&node, 1}, make_slot_table(subset, encoded_values, training_subset_.derived_nodes.size()),
      pool_);
}

void SupervisedFeatures::append_encoded_features(const BinnedSubset& subset,
                                                 const TableView& encoded_values,
                                                 ScoredDataset& scored_dataset) const {
  target_encoder_.append_features(encoded_values, scored_dataset.matrix, pool_);
  if (warm_start_)
    add_init_model_scores(
        *warm_start_,
        make_slot_table(subset, encoded_values, training_subset_.derived_nodes.size()),
        scored_dataset.scores, pool_);
}

}  // namespace gbdt
