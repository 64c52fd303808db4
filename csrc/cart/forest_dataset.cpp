#include "cart/forest_dataset.hpp"

#include <algorithm>

#include "features/target_encoding.hpp"
#include "loss/base_score.hpp"
#include "runtime/binary_search.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// A node's sums must fit in 31 bits even if every row's quantized weight is rounded up.
constexpr size_t kMaxCartRowCount = size_t{1} << 29;

// Returns the dense features, then as many sparse features as a memory budget of kBytesPerEntry for
// each stored entry allows, in descending order of their entry counts.
std::vector<size_t> select_row_major_features(const BinnedMatrix& matrix) {
  constexpr size_t kMaxRowsPerEntry = 32;
  constexpr size_t kBytesPerEntry = 4;
  constexpr size_t kMinBudgetBytes = size_t{32} << 20;
  const auto count_entries = [&](size_t feature) {
    return matrix.get_bin_column(feature).row_indices.size();
  };
  std::vector<size_t> selected_features;
  std::vector<size_t> sparse_features;
  size_t entry_count = 0;
  for (size_t feature = 0; feature < matrix.features().size(); ++feature) {
    entry_count += count_entries(feature);
    if (!matrix.get_bin_column(feature).is_sparse) selected_features.push_back(feature);
    if (count_entries(feature) * kMaxRowsPerEntry > matrix.row_count())
      sparse_features.push_back(feature);
  }
  std::ranges::stable_sort(sparse_features, std::greater(), count_entries);
  const size_t max_sparse_count =
      std::max(kMinBudgetBytes, kBytesPerEntry * entry_count) / matrix.row_count();
  std::copy_n(sparse_features.begin(), std::min(sparse_features.size(), max_sparse_count),
              std::back_inserter(selected_features));
  return selected_features;
}

}  // namespace

ForestDataset::ForestDataset(const TrainingInput& input, const SharedParameters& parameters,
                             const Model* init_model, ThreadPool& pool)
    : subset_(make_binned_subset(
          input, parameters, init_model != nullptr ? &init_model->schema : nullptr, false, pool)),
      labels_(row_count() * label_info().labels.size()),
      column_features_(schema().columns.size()) {
  if (row_count() > kMaxCartRowCount) {
    throw_input_error(ErrorArgument{"X"}, " has ", row_count(),
                      " rows, but forests and AdaBoost support at most ", kMaxCartRowCount);
  }
  const size_t target_count = label_info().labels.size();
  for (size_t k = 0; k < target_count; ++k) {
    for_each_value<double>(label_info().labels[k], row_count(), [&](size_t row, double label) {
      labels_[row * target_count + k] = label;
    });
  }
  if (needs_target_encoding(subset_.dataset))
    add_target_encoded_features(input, parameters.random_state, pool);
  for (FeatureIndex feature = 0; feature < binned_matrix().features().size(); ++feature)
    column_features_[binned_matrix().features()[feature].column].push_back(feature);
  build_row_major_copy(pool);
}

void ForestDataset::add_target_encoded_features(const TrainingInput& input, uint64_t seed,
                                                ThreadPool& pool) {
  const LossAtBaseScore base({.descriptor = find_loss("auto", input.task), .options = {}},
                             label_info(), pool);
  TargetEncoder encoder(subset_, *base.loss, base.scores, seed, pool,
                        /*include_leave_one_out=*/true);
  encoder.append_features(encoder.ordered_values, subset_.dataset.matrix, pool);
  leave_one_out_matrix_ = BinnedMatrix(row_count());
  encoder.append_features(encoder.leave_one_out_values, leave_one_out_matrix_, pool);
  encoding_nodes_ = std::move(encoder.nodes);
}

void ForestDataset::build_row_major_copy(ThreadPool& pool) {
  const BinnedMatrix& matrix = binned_matrix();
  const std::vector<size_t> features = select_row_major_features(matrix);
  row_major_offsets_.assign(matrix.features().size(), kNoRowMajorCopy);
  for (size_t offset = 0; offset < features.size(); ++offset)
    row_major_offsets_[features[offset]] = offset;
  for (size_t feature = 0; feature < matrix.features().size(); ++feature)
    has_sparse_features_ |= matrix.get_bin_column(feature).is_sparse;
  row_stride_ = features.size();
  require_memory(static_cast<double>(matrix.count_stored_bins() + row_count() * row_stride_),
                 "binning the table");
  row_major_bins_ = AlignedBuffer<BinIndex>(row_count() * row_stride_);
  pool.parallel_for_blocks(row_count(), [&](IndexRange block) {
    AlignedBuffer<BinIndex> scratch(has_sparse_features_ ? features.size() * kBlockRows : 0);
    std::vector<const BinIndex*> columns(features.size());
    for (size_t i = 0; i < features.size(); ++i) {
      columns[i] = matrix.read_bins(features[i], block,
                                    has_sparse_features_ ? &scratch[i * kBlockRows] : nullptr);
    }
    interleave_columns(columns, block.size(), &row_major_bins_[block.begin * row_stride_]);
  });
}

BinIndex ForestDataset::get_bin(size_t row, size_t feature) const {
  if (has_row_major_copy(feature)) return get_row_major_bins(feature)[row * row_stride_];
  const BinColumn& column = binned_matrix().get_bin_column(feature);
  if (column.row_indices.empty()) return column.default_bin;
  const size_t index = find_last_true(column.row_indices.size(),
                                      [&](size_t i) { return column.row_indices[i] <= row; });
  return column.row_indices[index] == row ? column.bins[index] : column.default_bin;
}

}  // namespace gbdt
