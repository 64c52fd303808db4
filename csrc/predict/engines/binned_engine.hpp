// Bins each slot by the thresholds of the ensemble's splits, and runs each tree as a SplitSequence
// on the bins.
#pragma once

#include <memory>
#include <vector>

#include "predict/engines/batch_engine.hpp"
#include "predict/engines/ensemble_analysis.hpp"
#include "predict/engines/split_sequence.hpp"
#include "predict/engines/threshold_binner.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

class BinnedEngine final : public BatchEngine {
 public:
  // Always true, because a slot can have any number of byte features.
  static bool is_compatible(const EnsembleAnalysis& /*analysis*/) { return true; }

  BinnedEngine(const EnsembleAnalysis& analysis, ThreadPool& pool);

  std::unique_ptr<BlockInputs> make_inputs() const override;
  void prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const override;
  void find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const override;
  void add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                       size_t stride) const override;

 private:
  struct BinnedInputs;

  size_t get_input_bytes_per_row() const override;

  ThresholdBinner binner_;
  bool needs_row_major_;  // whether to fill BinnedBlock::row_major
  std::vector<std::unique_ptr<SplitSequence>> split_sequences_;  // by tree
};

}  // namespace gbdt
