#include "boosting/checkpoint.hpp"

#include <bit>

#include "model/fields.hpp"
#include "runtime/error.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// Hashes the labels with their global row order, independently of the partitioning. Collective.
uint64_t hash_distributed_labels(const LabelInfo& label_info) {
  uint64_t hash = 0;
  label_info.row_distribution.for_each_row([&](size_t row, size_t global_row) {
    hash += derive_seed(std::bit_cast<uint64_t>(label_info.labels[0][row]), global_row);
  });
  return label_info.row_distribution.allreduce(hash);
}

FittedTree read_fitted_tree(MessageReader& reader) {
  FittedTree fitted_tree;
  visit_fields(reader, fitted_tree.tree);
  fitted_tree.splits = reader.read<std::vector<BinnedSplit>>();
  return fitted_tree;
}

}  // namespace

TreeCheckpoint::TreeCheckpoint(std::span<const Feature> features, const LabelInfo& label_info)
    : communicator_(label_info.row_distribution.communicator()) {
  if (!communicator_.is_distributed()) return;
  fingerprint_.add_integer(hash_distributed_labels(label_info));
  fingerprint_.add_features(features);
}

void TreeCheckpoint::attach_file(CheckpointFile& file, const BoostingParameters& parameters,
                                 const ScoredDataset& training, const TableView& linear_scores,
                                 const LabelInfo& label_info) {
  GBDT_ASSERT(!communicator_.is_distributed());
  file_ = &file;
  fingerprint_.add_integer(file.fingerprint());
  fingerprint_.add_parameters(parameters);
  fingerprint_.add_matrix(training.matrix);
  fingerprint_.add_labels(label_info);
  fingerprint_.add_scores(training.scores, label_info.row_count);
  fingerprint_.add_columns(linear_scores.columns, label_info.row_count);
}

void TreeCheckpoint::record_learning_rate(double learning_rate) {
  fingerprint_.add_integer(std::bit_cast<uint64_t>(learning_rate));
}

void TreeCheckpoint::record_gradients(const Loss& loss, const ScoreMatrix& scores,
                                      ThreadPool& pool) {
  for (size_t k = 0; k < scores.output_count(); ++k) {
    fingerprint_.add_scores(compute_weighted_gradients(loss, scores, k, pool),
                            loss.label_info().row_count);
  }
}

void TreeCheckpoint::save_tree(uint64_t seed, const FittedTree& fitted_tree) const {
  if (file_ == nullptr && !communicator_.is_distributed()) return;
  const uint64_t key = derive_seed(fingerprint_.value(), seed);
  MessageWriter writer;
  if (file_ == nullptr) writer.write(key);
  visit_fields(writer, fitted_tree.tree);
  writer.write(fitted_tree.splits);
  if (file_ != nullptr) {
    file_->append_record(key, writer.bytes);
  } else {
    communicator_.save_checkpoint(writer.bytes);
  }
}

std::optional<FittedTree> TreeCheckpoint::load_tree(uint64_t seed) const {
  const uint64_t key = derive_seed(fingerprint_.value(), seed);
  if (file_ != nullptr) {
    const std::optional<std::string_view> payload = file_->find_record(key);
    if (!payload) return std::nullopt;
    MessageReader reader(*payload);
    return read_fitted_tree(reader);
  }
  const std::optional<std::string> bytes = communicator_.load_checkpoint();
  if (!bytes) return std::nullopt;
  MessageReader reader(*bytes);
  if (reader.read<uint64_t>() != key) {
    throw_input_error(
        "a worker was lost, and its recomputed partitions have different rows or a different row "
        "order, so training cannot resume. Write shuffled or random data to files first");
  }
  return read_fitted_tree(reader);
}

}  // namespace gbdt
