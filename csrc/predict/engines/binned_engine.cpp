#include "predict/engines/binned_engine.hpp"

#include <algorithm>

#include "binning/binned_matrix.hpp"

namespace gbdt {
namespace {

bool can_use_node_blocks(const Tree& tree) {
  return tree.leaf_count() > SplitSequence::kMaxLeafCount && tree.category_sets.empty();
}

}  // namespace

struct BinnedEngine::BinnedInputs : BlockInputs {
  BinnedBlock bins;  // points into the two buffers below
  ThresholdBinner::Scratch column_major_bins;
  AlignedBuffer<BinIndex> row_major_bins;
};

BinnedEngine::BinnedEngine(const EnsembleAnalysis& analysis, ThreadPool& pool)
    : BatchEngine(EngineKind::binned, analysis.ensemble()),
      binner_(analysis.get_conditions().make_feature_specs()),
      needs_row_major_(BlockedTree::prefers_row_major(binner_.feature_count()) &&
                       std::ranges::any_of(ensemble().trees, can_use_node_blocks)),
      split_sequences_(ensemble().trees.size()) {
  const ConditionIndex& conditions = analysis.get_conditions();
  pool.parallel_for(split_sequences_.size(), [&](size_t tree_index, size_t) {
    const Tree& tree = ensemble().trees[tree_index];
    split_sequences_[tree_index] =
        std::make_unique<SplitSequence>(tree, conditions.encode_splits(tree), needs_row_major_);
  });
}

size_t BinnedEngine::get_input_bytes_per_row() const {
  return binner_.feature_count() * (needs_row_major_ ? 2 : 1);
}

std::unique_ptr<BatchEngine::BlockInputs> BinnedEngine::make_inputs() const {
  return std::make_unique<BinnedInputs>();
}

void BinnedEngine::prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const {
  auto& binned = static_cast<BinnedInputs&>(inputs);
  binned.row_count = slots.row_count();
  binned.bins = binner_.bin_block(slots, binned.column_major_bins);
  if (!needs_row_major_) return;
  if (binned.row_major_bins.size() < binner_.feature_count() * kBlockRows)
    binned.row_major_bins = AlignedBuffer<BinIndex>(binner_.feature_count() * kBlockRows, 0);
  interleave_columns(binned.bins.columns, slots.row_count(), binned.row_major_bins.data());
  binned.bins.row_major = binned.row_major_bins.data();
}

void BinnedEngine::find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const {
  split_sequences_[tree_index]->find_leaves(static_cast<BinnedInputs&>(inputs).bins,
                                            inputs.row_count, leaves);
}

void BinnedEngine::add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                                   size_t stride) const {
  split_sequences_[tree_index]->add_leaf_values(static_cast<BinnedInputs&>(inputs).bins,
                                                inputs.row_count, scores, stride);
}

}  // namespace gbdt
