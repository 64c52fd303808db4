// Evaluates every split of a tree on a block of rows with one bit per row.
//
// ConditionMasks turns the block into masks. Each split is then one MaskInstruction, four bitwise
// operations on a cache line, whether it is numeric or categorical. The cost is linear in the leaf
// count, so traversal is faster for the largest trees.
#pragma once

#include <memory>
#include <vector>

#include "predict/engines/batch_engine.hpp"
#include "predict/engines/condition_masks.hpp"
#include "predict/engines/ensemble_analysis.hpp"
#include "predict/engines/mask_tree.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

class BitmaskEngine final : public BatchEngine {
 public:
  static constexpr size_t kMaxLeafCount = 4096;

  // Whether every tree has at most kMaxLeafCount leaves.
  static bool is_compatible(const EnsembleAnalysis& analysis);

  BitmaskEngine(const EnsembleAnalysis& analysis, ThreadPool& pool);

  std::unique_ptr<BlockInputs> make_inputs() const override;
  void prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const override;
  void find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const override;
  void add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                       size_t stride) const override;

 private:
  struct MaskInputs;

  size_t get_input_bytes_per_row() const override { return masks_.mask_count() / 8; }
  MaskTree compile_tree(const Tree& tree, const ConditionIndex& conditions) const;
  const LeafNumberBytes& find_leaf_numbers(size_t tree_index, BlockInputs& inputs) const;

  ConditionMasks masks_;
  std::vector<MaskTree> trees_;
  size_t max_leaf_count_ = 0;
};

}  // namespace gbdt
