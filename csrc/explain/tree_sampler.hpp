// Permutation sampling of one tree's SHAP values for a block of rows (see
// permutation_explainer.hpp).
#pragma once

#include <optional>
#include <vector>

#include "explain/pair_hybrids.hpp"

namespace gbdt {

struct SampledTree {
  const Tree* tree;
  const AdditiveForm::EnsembleTerm* ensemble_term;
  IndexRange groups;  // the indices of its sample groups, among those of all trees
};

// The background rows of all sample groups.
struct BackgroundSamples {
  const ShapFeatureMap& features;
  std::span<const uint8_t> has_slot;  // as in SyntheticBackground
  SlotMatrix values;

  size_t get_first_row(size_t group) const { return group * kGroupSampleCount % values.row_count; }
  // Returns the samples of `group` that go left at a split whose left child has `left_fraction` of
  // the cover.
  SampleMask compute_left_mask(const Tree& tree, size_t split_index, double left_fraction,
                               size_t group) const;
};

class TreeSampler {
 public:
  // `interaction_stride` is as in LeafShapleyInput.
  TreeSampler(const BackgroundSamples& background, const SlotMatrix& explained,
              PairHybrids& hybrids, size_t interaction_stride, ThreadPool& pool);

  // `sums` and `score_stride` are as in TreeShapTraversal::add_tree.
  void add_tree(const SampledTree& sampled_tree, double* sums, size_t score_stride);

 private:
  // A feature's position in the order of each sample of a group. Lower keys come first.
  using OrderKeys = std::array<uint64_t, kGroupSampleCount>;

  // A feature that is present in every coalition, or absent from every one.
  struct FixedFeature {
    uint32_t local_feature;
    bool is_present;
  };

  struct SplitState {
    std::array<uint32_t, 2> local_features;  // equal unless the split reads a pair slot
    double left_fraction;                    // of the cover
    SampleMask background_left = 0;          // in the current group
  };

  void select_tree(const Tree& tree);
  void add_feature_steps(uint32_t local_feature);
  void count_batch(IndexRange groups, std::optional<FixedFeature> fixed_feature);
  void sample_orders(size_t group, std::optional<FixedFeature> fixed_feature);
  void route_samples(size_t group);
  void update_selectors(uint32_t local_feature);
  void add_batch_values(const SampledTree& sampled_tree, size_t group_count,
                        std::optional<FixedFeature> fixed_feature, double* sums,
                        size_t score_stride);
  uint64_t* get_split_masks(size_t split, size_t mask_index) {
    return &split_masks_[(split * kMasksPerSplit + mask_index) * word_count_];
  }

  // The masks of a split: SplitStep::node_masks (two), explained_left and hybrid_left.
  static constexpr size_t kExplainedLeft = 2;
  static constexpr size_t kHybridLeft = 3;
  static constexpr size_t kMasksPerSplit = 4;

  const ShapFeatureMap& features_;
  const BackgroundSamples& background_;
  const SlotMatrix& explained_;
  PairHybrids& hybrids_;
  size_t interaction_stride_;
  ThreadPool& pool_;
  const SampleMaskKernels& kernels_;
  size_t word_count_;  // of one mask

  const Tree* tree_ = nullptr;
  std::vector<uint32_t> tree_features_;  // by local feature: the feature of the ShapFeatureMap
  std::vector<OrderKeys> order_keys_;    // by local feature
  std::vector<SplitState> splits_;
  // For each local feature, the steps that lead to the leaves whose paths read it.
  std::vector<SplitStep> steps_;
  std::vector<uint32_t> step_splits_;  // by step
  std::vector<size_t> step_starts_;    // by local feature, followed by the step count
  size_t counter_count_ = 0;           // the pairs of a leaf and a feature of its path
  AlignedBuffer<uint64_t> split_masks_;
  AlignedBuffer<uint64_t> counters_;
  std::vector<uint8_t> is_below_feature_;  // by split; scratch of add_feature_steps
  std::vector<uint8_t> is_above_feature_;
  std::vector<SampleMask> predecessors_;  // by local feature; scratch of update_selectors
};

}  // namespace gbdt
