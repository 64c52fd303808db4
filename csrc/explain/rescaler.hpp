// Divides the SHAP value of a slot that depends on several columns among those columns, row by row.
// It applies only to older model files: those that split on a linear score, and those that lack
// the distributions for a SyntheticBackground.
//
// Input j of a node contributes d_j to the output's deviation D from its reference value. The
// rescale rule (Shrikumar et al. 2017) gives it the fraction d_j / D of the slot's value, which is
// unbounded where the contributions cancel. So input j gets
//
//   f_j * value + m * (d_j - f_j * D),   f_j = (d_j D + r d_j^2) / (D^2 + r sum(d^2)).
//
// The fractions f_j are bounded, sum to 1, and are 0 where d_j is. The second term sums to 0, and
// restores the opposite credits of contributions that cancel. Its m is the slope of the model's
// partial dependence on the slot, over a window of width sum(|d|) around the reference value.
#pragma once

#include <optional>
#include <vector>

#include "explain/feature_map.hpp"
#include "model/combination_effects.hpp"
#include "model/importance.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {

// One column's part of a slot's SHAP value in one row.
struct ColumnCredit {
  double fraction = 0;    // f
  double correction = 0;  // d - f D, over the window's width
};

// The division of one slot's value, for a block of rows.
struct SlotCredits {
  std::vector<ColumnCredit> credits;           // by row, then index in the slot's source_columns
  std::vector<std::array<double, 2>> windows;  // by row: the bounds, or zeros if there is none
};

class Rescaler {
 public:
  Rescaler(const Model& model, const ShapFeatureMap& features);

  // Makes the background's means the reference of each LinearNode. Call it once per block.
  void add_background_block(SlotBuffer& slots, size_t background_row_count);

  // For the current block, indexed by slot - column_count. Covers every multi-column feature.
  std::vector<SlotCredits> compute_credits(SlotBuffer& slots) const;

 private:
  struct DerivedSlot {
    SlotIndex slot;
    const Node* node;
    size_t output;
    std::vector<InputFraction> inputs;  // with the fractions for rows where the rule is undefined
    // By input: an ArithmeticNode's center, or a LinearNode's mean term.
    std::vector<double> references{};
    std::optional<CombinationEffects> combination_effects{};
  };

  DerivedSlot make_derived_slot(SlotIndex slot, const Node& node, size_t output) const;
  // These three results are indexed by row, then input.
  static std::vector<double> read_inputs(const DerivedSlot& derived, SlotBuffer& slots);
  static std::vector<double> compute_contributions(const DerivedSlot& derived, SlotBuffer& slots);
  static SlotCredits compute_input_credits(const DerivedSlot& derived, SlotBuffer& slots);

  const Model& model_;
  const ShapFeatureMap& features_;
  std::vector<DerivedSlot> derived_slots_;  // ascending
};

}  // namespace gbdt
