#include "predict/engines/bitmask_engine.hpp"

#include <algorithm>

namespace gbdt {
namespace {

// The rows of a block reach most cache lines of these arrays, but in random order.
void preload_leaf_values(const Tree& tree) {
  preload_cache(tree.values.data(), std::span(tree.values).size_bytes());
  preload_cache(tree.value_starts.data(), std::span(tree.value_starts).size_bytes());
  preload_cache(tree.value_outputs.data(), std::span(tree.value_outputs).size_bytes());
}

}  // namespace

struct BitmaskEngine::MaskInputs : BlockInputs {
  ConditionMasks::Scratch conditions;
  AlignedBuffer<RowMask> boundaries;
  LeafNumberBytes leaf_numbers{};
};

bool BitmaskEngine::is_compatible(const EnsembleAnalysis& analysis) {
  return std::ranges::all_of(analysis.ensemble().trees,
                             [](const Tree& tree) { return tree.leaf_count() <= kMaxLeafCount; });
}

BitmaskEngine::BitmaskEngine(const EnsembleAnalysis& analysis, ThreadPool& pool)
    : BatchEngine(EngineKind::bitmask, analysis.ensemble()),
      masks_(ensemble(), analysis.get_conditions()),
      trees_(ensemble().trees.size()) {
  const ConditionIndex& conditions = analysis.get_conditions();
  pool.parallel_for(trees_.size(), [&](size_t tree_index, size_t) {
    trees_[tree_index] = compile_tree(ensemble().trees[tree_index], conditions);
  });
  for (const Tree& tree : ensemble().trees)
    max_leaf_count_ = std::max(max_leaf_count_, tree.leaf_count());
}

MaskTree BitmaskEngine::compile_tree(const Tree& tree, const ConditionIndex& conditions) const {
  std::vector<MaskCondition> mask_conditions(tree.splits.size());
  std::ranges::transform(tree.splits, mask_conditions.begin(), [&](const Tree::Split& split) {
    return masks_.encode_split(tree, split, conditions);
  });
  return {tree, mask_conditions};
}

std::unique_ptr<BatchEngine::BlockInputs> BitmaskEngine::make_inputs() const {
  return std::make_unique<MaskInputs>();
}

void BitmaskEngine::prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const {
  auto& mask_inputs = static_cast<MaskInputs&>(inputs);
  inputs.row_count = slots.row_count();
  masks_.compute_masks(slots, mask_inputs.conditions);
  if (mask_inputs.boundaries.size() <= max_leaf_count_)
    mask_inputs.boundaries = AlignedBuffer<RowMask>(max_leaf_count_ + 1);
}

const LeafNumberBytes& BitmaskEngine::find_leaf_numbers(size_t tree_index,
                                                        BlockInputs& inputs) const {
  auto& mask_inputs = static_cast<MaskInputs&>(inputs);
  get_kernels<BitmaskKernels>().find_leaf_numbers(
      trees_[tree_index].instructions, mask_inputs.conditions.masks.data(), inputs.row_count,
      mask_inputs.boundaries.data(), mask_inputs.leaf_numbers);
  return mask_inputs.leaf_numbers;
}

void BitmaskEngine::find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const {
  trees_[tree_index].decode_leaves(find_leaf_numbers(tree_index, inputs), inputs.row_count, leaves);
}

void BitmaskEngine::add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                                    size_t stride) const {
  const LeafValueTable& leaf_values = trees_[tree_index].leaf_values;
  if (leaf_values.empty()) {
    const Tree& tree = ensemble().trees[tree_index];
    if (tree.values.size() <= 8 * inputs.row_count) preload_leaf_values(tree);
    BatchEngine::add_leaf_values(tree_index, inputs, scores, stride);
    return;
  }
  leaf_values.add_to_scores(find_leaf_numbers(tree_index, inputs)[0].data(), inputs.row_count,
                            scores, stride);
}

}  // namespace gbdt
