// Evaluates an ensemble of small trees on one row, with one tree per SIMD lane.
//
// This is the transpose of SplitSequence, whose lanes are rows: instruction i of many trees
// executes at once, and each lane looks up the bin of its feature in a table that is held in
// registers.
#pragma once

#include <vector>

#include "model/model.hpp"
#include "predict/engines/ensemble_analysis.hpp"
#include "predict/engines/row_engine.hpp"
#include "predict/engines/split_sequence.hpp"

namespace gbdt {

class SimdRowEngine final : public RowEngine {
 public:
  static constexpr size_t kTreesPerGroup = 128;  // a group's leaf indices stay in registers
  static constexpr size_t kMaxFeatureCount = 256;
  static constexpr size_t kMaxSetBytes = 6;

  // One byte per tree of a group.
  struct alignas(64) LaneBytes : std::array<uint8_t, kTreesPerGroup> {};

  // One SplitSequence::Instruction per tree. `shifts` and `limits` are biased by 128 for a signed
  // comparison.
  struct Instruction {
    LaneBytes features;
    LaneBytes shifts;
    LaneBytes limits;
    LaneBytes leaves;
  };

  // Indexed by byte, then lane. A lane with a threshold split has every bit set.
  using LaneBitsets = std::array<LaneBytes, kMaxSetBytes>;

  struct TreeGroup {
    std::vector<Instruction> instructions;
    std::vector<LaneBitsets> bitsets;  // by instruction; empty if no split is categorical
  };

  // A two-level search table: 16 segments of 16 thresholds, padded with infinity.
  struct alignas(64) Feature {
    std::array<double, 16> segment_maxima;
    std::array<double, 256> thresholds;
    SlotIndex slot;
    BinIndex missing_bin;
  };

  // Requires a CPU with a byte permute, and a round-robin ensemble within the limits above whose
  // trees have at most SplitSequence::kMaxLeafCount leaves.
  static bool is_compatible(const EnsembleAnalysis& analysis);
  // The approximate CPU cycles of predict_row. Requires is_compatible(analysis).
  static size_t estimate_row_cycles(const EnsembleAnalysis& analysis);

  // The ensemble must outlive the engine.
  explicit SimdRowEngine(const EnsembleAnalysis& analysis);

  void predict_row(const double* slots, Scratch& scratch, double* out) const override;

 private:
  void add_tree(size_t tree_index, const SplitSequence& sequence);

  const EnsembleNode* ensemble_;
  std::vector<Feature> features_;
  std::vector<TreeGroup> groups_;
  size_t max_leaf_count_;
  std::vector<double> leaf_values_;  // by tree, then by SplitSequence leaf
};

struct SimdRowKernels {
  void (*compute_bins)(std::span<const SimdRowEngine::Feature> features, const double* slots,
                       BinIndex* bins);
  // Writes the SplitSequence leaf of each tree. kMaxFeatureCount bins must be readable.
  void (*find_leaves)(const SimdRowEngine::TreeGroup& group, const BinIndex* bins,
                      size_t feature_count, uint8_t* leaves);
  size_t lane_count;           // bytes per vector
  size_t shuffle_table_bytes;  // the table size of one byte permute; 0 if the target has none
};
GBDT_DECLARE_KERNELS(SimdRowKernels);

}  // namespace gbdt
