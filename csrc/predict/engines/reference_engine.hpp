// Traverses the model's Tree objects directly, and reads a block's values in place. Each split is
// slow to evaluate, but nothing is compiled, and only the values on a row's path are read.
#pragma once

#include <memory>

#include "predict/engines/batch_engine.hpp"
#include "predict/engines/ensemble_analysis.hpp"

namespace gbdt {

class ReferenceEngine final : public BatchEngine {
 public:
  static bool is_compatible(const EnsembleAnalysis& /*analysis*/) { return true; }

  // `slot_count` is that of the model.
  ReferenceEngine(const EnsembleNode& ensemble, size_t slot_count)
      : BatchEngine(EngineKind::reference, ensemble), slot_count_(slot_count) {}

  std::unique_ptr<BlockInputs> make_inputs() const override;
  void prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const override;
  void find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const override;

 private:
  size_t get_input_bytes_per_row() const override { return sizeof(double) * slot_count_; }

  size_t slot_count_;
};

}  // namespace gbdt
