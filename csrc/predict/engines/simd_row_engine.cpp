#include "predict/engines/simd_row_engine.hpp"

#include <algorithm>

#include "predict/engines/condition_index.hpp"

namespace gbdt {
namespace {

size_t find_max_leaf_count(const EnsembleNode& ensemble) {
  size_t max_leaf_count = 0;
  for (const Tree& tree : ensemble.trees)
    max_leaf_count = std::max(max_leaf_count, tree.leaf_count());
  return max_leaf_count;
}

bool fits_in_lane(const Tree& tree) {
  return tree.leaf_count() <= SplitSequence::kMaxLeafCount &&
         std::ranges::all_of(tree.category_sets, [](const CategoryBitset& set) {
           return set.size() < SimdRowEngine::kMaxSetBytes;
         });
}

SimdRowEngine::Feature make_search_table(const BinnedFeatureSpec& spec) {
  SimdRowEngine::Feature feature{.segment_maxima = {},
                                 .thresholds = {},
                                 .slot = spec.slot,
                                 .missing_bin = static_cast<BinIndex>(spec.thresholds.size() + 1)};
  feature.thresholds.fill(std::numeric_limits<double>::infinity());
  std::ranges::copy(spec.thresholds, feature.thresholds.begin());
  for (size_t segment = 0; segment < feature.segment_maxima.size(); ++segment)
    feature.segment_maxima[segment] = feature.thresholds[16 * segment + 15];
  return feature;
}

}  // namespace

bool SimdRowEngine::is_compatible(const EnsembleAnalysis& analysis) {
  const EnsembleNode& ensemble = analysis.ensemble();
  return get_kernels<SimdRowKernels>().shuffle_table_bytes > 0 && !ensemble.trees.empty() &&
         ensemble.is_round_robin() && std::ranges::all_of(ensemble.trees, fits_in_lane) &&
         !analysis.exceeds_threshold_count(kMaxFeatureCount * kMaxThresholds) &&
         analysis.get_conditions().feature_count() <= kMaxFeatureCount;
}

size_t SimdRowEngine::estimate_row_cycles(const EnsembleAnalysis& analysis) {
  const SimdRowKernels& kernels = get_kernels<SimdRowKernels>();
  const EnsembleNode& ensemble = analysis.ensemble();
  const size_t feature_count = analysis.get_conditions().feature_count();
  const size_t instruction_count = round_up(ensemble.trees.size(), kTreesPerGroup) /
                                   kernels.lane_count * (find_max_leaf_count(ensemble) - 1);
  return 6 * feature_count +
         instruction_count * (2 + ceil_div(feature_count, kernels.shuffle_table_bytes));
}

SimdRowEngine::SimdRowEngine(const EnsembleAnalysis& analysis)
    : ensemble_(&analysis.ensemble()),
      groups_(ceil_div(ensemble_->trees.size(), kTreesPerGroup)),
      max_leaf_count_(find_max_leaf_count(*ensemble_)),
      leaf_values_(ensemble_->trees.size() * max_leaf_count_) {
  const ConditionIndex& conditions = analysis.get_conditions();
  std::ranges::transform(conditions.make_feature_specs(), std::back_inserter(features_),
                         make_search_table);
  for (size_t tree_index = 0; tree_index < ensemble_->trees.size(); ++tree_index) {
    const Tree& tree = ensemble_->trees[tree_index];
    add_tree(tree_index, SplitSequence(tree, conditions.encode_splits(tree)));
  }
}

void SimdRowEngine::add_tree(size_t tree_index, const SplitSequence& sequence) {
  TreeGroup& group = groups_[tree_index / kTreesPerGroup];
  const size_t lane = tree_index % kTreesPerGroup;
  Instruction no_op{};
  no_op.limits.fill(127);
  group.instructions.resize(std::max(group.instructions.size(), sequence.instructions().size()),
                            no_op);
  if (!group.bitsets.empty() || !sequence.bitsets().empty()) {
    LaneBitsets all_ones;
    for (LaneBytes& bytes : all_ones) bytes.fill(255);
    group.bitsets.resize(group.instructions.size(), all_ones);
  }
  for (size_t i = 0; i < sequence.instructions().size(); ++i) {
    const SplitSequence::Instruction& source = sequence.instructions()[i];
    Instruction& instruction = group.instructions[i];
    instruction.features[lane] = source.feature;
    instruction.leaves[lane] = source.leaf;
    if (source.bitset_index < 0) {
      instruction.shifts[lane] = source.shift ^ 128;
      instruction.limits[lane] = source.limit ^ 128;
    } else {
      for (size_t byte = 0; byte < kMaxSetBytes; ++byte)
        group.bitsets[i][byte][lane] = sequence.bitsets()[source.bitset_index].bits[byte];
    }
  }
  for (size_t leaf = 0; leaf < sequence.exits().size(); ++leaf)
    leaf_values_[tree_index * max_leaf_count_ + leaf] =
        ensemble_->trees[tree_index].values[decode_leaf(sequence.exits()[leaf])];
}

void SimdRowEngine::predict_row(const double* slots, Scratch& /*scratch*/, double* out) const {
  const SimdRowKernels& kernels = get_kernels<SimdRowKernels>();
  alignas(64) std::array<BinIndex, kMaxFeatureCount> bins{};
  kernels.compute_bins(features_, slots, bins.data());
  const size_t output_count = ensemble_->output_count();
  std::ranges::copy(ensemble_->base_scores, out);
  LaneBytes leaves;
  for (size_t g = 0; g < groups_.size(); ++g) {
    kernels.find_leaves(groups_[g], bins.data(), features_.size(), leaves.data());
    const size_t tree_count =
        std::min(kTreesPerGroup, ensemble_->trees.size() - g * kTreesPerGroup);
    const double* values = &leaf_values_[g * kTreesPerGroup * max_leaf_count_];
    size_t output = g * kTreesPerGroup % output_count;
    for (size_t first_lane = 0; first_lane < std::min(output_count, tree_count); ++first_lane) {
      double sum = out[output];
      for (size_t lane = first_lane; lane < tree_count; lane += output_count)
        sum += values[lane * max_leaf_count_ + leaves[lane]];
      out[output] = sum;
      if (++output == output_count) output = 0;
    }
  }
  ensemble_->apply_divisor(out, 1);
}

}  // namespace gbdt
