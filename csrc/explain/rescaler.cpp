#include "explain/rescaler.hpp"

#include <algorithm>
#include <cmath>

namespace gbdt {
namespace {

// The r of the formula in rescaler.hpp.
constexpr double kRescaleRegularization = 0.25;

// An ArithmeticNode from a version 1 file has no centers, but the model's LinearNode has the means
// of its inputs.
double resolve_center(const Model& model, SlotIndex slot, double center) {
  model.for_each_node<LinearNode>([&](const LinearNode& linear) {
    const size_t input = std::ranges::find(linear.inputs, slot) - linear.inputs.begin();
    if (std::isnan(center) && input < linear.inputs.size()) center = linear.centers[input];
  });
  return center;
}

// Replaces the two inputs in `values` with their Shapley values against `centers`. An input that
// alone makes the output missing or infinite receives all the credit.
void compute_arithmetic_contributions(const ArithmeticNode& arithmetic,
                                      std::span<const double> centers, std::span<double> values) {
  const double left_only = arithmetic.apply(values[0], centers[1]);
  const double right_only = arithmetic.apply(centers[0], values[1]);
  const double deviation =
      arithmetic.apply(values[0], values[1]) - arithmetic.apply(centers[0], centers[1]);
  if (!std::isnan(centers[0] + centers[1]) &&
      std::isfinite(left_only) != std::isfinite(right_only)) {
    const bool is_due_to_left =
        !std::isfinite(values[0]) || (std::isfinite(values[1]) && std::isfinite(deviation));
    values[0] = is_due_to_left ? 1 : 0;
    values[1] = 1 - values[0];
    return;
  }
  values[0] = deviation / 2 + (left_only - right_only) / 2;
  values[1] = deviation / 2 - (left_only - right_only) / 2;
}

}  // namespace

Rescaler::Rescaler(const Model& model, const ShapFeatureMap& features)
    : model_(model), features_(features) {
  std::vector<uint8_t> is_needed(model.slot_count());
  for (const SlotIndex slot : features.feature_slots) is_needed[slot] = 1;
  SlotIndex slot = model.slot_count();
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    for (size_t output = get_output_count(*node); output-- > 0;) {
      --slot;
      if (is_needed[slot] == 0 || features.source_columns[slot].size() < 2) continue;
      derived_slots_.push_back(make_derived_slot(slot, *node, output));
      for (const InputFraction& input : derived_slots_.back().inputs) is_needed[input.slot] = 1;
    }
  }
  std::ranges::reverse(derived_slots_);
}

Rescaler::DerivedSlot Rescaler::make_derived_slot(SlotIndex slot, const Node& node,
                                                  size_t output) const {
  DerivedSlot derived{.slot = slot,
                      .node = &node,
                      .output = output,
                      .inputs = compute_input_fractions(model_, node, output)};
  derived.references.resize(derived.inputs.size());
  if (const auto* arithmetic = std::get_if<ArithmeticNode>(&node)) {
    derived.references = {resolve_center(model_, arithmetic->left, arithmetic->left_center),
                          resolve_center(model_, arithmetic->right, arithmetic->right_center)};
  } else if (const CategoryCombinationNode* combination = find_input_combination(model_, node)) {
    derived.combination_effects.emplace(model_, *combination, std::get<CategoryLookupNode>(node),
                                        output);
  }
  return derived;
}

void Rescaler::add_background_block(SlotBuffer& slots, size_t background_row_count) {
  for (DerivedSlot& derived : derived_slots_) {
    const auto* linear = std::get_if<LinearNode>(derived.node);
    if (linear == nullptr) continue;
    const std::vector<double> values = read_inputs(derived, slots);
    for (size_t index = 0; index < values.size(); ++index) {
      const size_t input = index % derived.inputs.size();
      derived.references[input] +=
          linear->compute_term(input, values[index]) / static_cast<double>(background_row_count);
    }
  }
}

std::vector<double> Rescaler::read_inputs(const DerivedSlot& derived, SlotBuffer& slots) {
  const size_t input_count = derived.inputs.size();
  std::vector<double> values(slots.row_count() * input_count);
  Block<double> scratch;
  for (size_t j = 0; j < input_count; ++j) {
    const double* input = slots.read_values(derived.inputs[j].slot, scratch.data());
    for (size_t row = 0; row < slots.row_count(); ++row) values[row * input_count + j] = input[row];
  }
  return values;
}

std::vector<double> Rescaler::compute_contributions(const DerivedSlot& derived, SlotBuffer& slots) {
  const size_t input_count = derived.inputs.size();
  std::vector<double> all_values = read_inputs(derived, slots);
  std::vector<size_t> digits(input_count);
  for (size_t row = 0; row < slots.row_count(); ++row) {
    const std::span<double> values(&all_values[row * input_count], input_count);
    if (const auto* arithmetic = std::get_if<ArithmeticNode>(derived.node)) {
      compute_arithmetic_contributions(*arithmetic, derived.references, values);
    } else if (const auto* linear = std::get_if<LinearNode>(derived.node)) {
      for (size_t j = 0; j < input_count; ++j)
        values[j] = linear->weights[derived.output * input_count + j] *
                    (linear->compute_term(j, values[j]) - derived.references[j]);
    } else if (derived.combination_effects) {
      for (size_t j = 0; j < input_count; ++j)
        digits[j] = std::isnan(values[j]) ? 0 : static_cast<size_t>(values[j]) + 1;
      derived.combination_effects->compute_contributions(
          digits, slots.get_values(derived.slot)[row], values);
    } else {
      std::ranges::fill(values, 0.0);
    }
  }
  return all_values;
}

SlotCredits Rescaler::compute_input_credits(const DerivedSlot& derived, SlotBuffer& slots) {
  const size_t input_count = derived.inputs.size();
  std::vector<double> all_contributions = compute_contributions(derived, slots);
  SlotCredits result;
  result.credits.reserve(all_contributions.size());
  result.windows.resize(slots.row_count());
  for (size_t row = 0; row < slots.row_count(); ++row) {
    const std::span<double> contributions(&all_contributions[row * input_count], input_count);
    double width = 0;
    for (const double contribution : contributions) width += std::abs(contribution);
    if (!(width > 0 && std::isfinite(width))) {
      for (const InputFraction& input : derived.inputs) result.credits.push_back({input.fraction});
      continue;
    }
    double sum = 0;
    double sum_of_squares = 0;
    for (double& contribution : contributions) {
      contribution /= width;
      sum += contribution;
      sum_of_squares += contribution * contribution;
    }
    for (const double contribution : contributions) {
      const double fraction = contribution * (sum + kRescaleRegularization * contribution) /
                              (sum * sum + kRescaleRegularization * sum_of_squares);
      result.credits.push_back({fraction, contribution - fraction * sum});
    }
    const double reference = slots.get_values(derived.slot)[row] - sum * width;
    if (std::isfinite(reference))
      result.windows[row] = {reference - width / 2, reference + width / 2};
  }
  return result;
}

std::vector<SlotCredits> Rescaler::compute_credits(SlotBuffer& slots) const {
  std::vector<SlotCredits> all_credits(model_.slot_count() - model_.column_count());
  for (const DerivedSlot& derived : derived_slots_) {
    SlotCredits input_credits = compute_input_credits(derived, slots);
    const std::vector<ColumnIndex>& columns = features_.source_columns[derived.slot];
    std::vector<ColumnCredit> credits(slots.row_count() * columns.size());
    for (size_t j = 0; j < derived.inputs.size(); ++j) {
      const SlotIndex input = derived.inputs[j].slot;
      const std::vector<ColumnIndex>& input_columns = features_.source_columns[input];
      const SlotCredits* nested =
          input_columns.size() > 1 ? &all_credits[input - model_.column_count()] : nullptr;
      for (size_t c = 0; c < input_columns.size(); ++c) {
        const size_t index = std::ranges::lower_bound(columns, input_columns[c]) - columns.begin();
        for (size_t row = 0; row < slots.row_count(); ++row) {
          const double nested_fraction =
              nested == nullptr ? 1 : nested->credits[row * input_columns.size() + c].fraction;
          const ColumnCredit input_credit = input_credits.credits[row * derived.inputs.size() + j];
          ColumnCredit& credit = credits[row * columns.size() + index];
          credit.fraction += nested_fraction * input_credit.fraction;
          credit.correction += nested_fraction * input_credit.correction;
        }
      }
    }
    all_credits[derived.slot - model_.column_count()] = {std::move(credits),
                                                         std::move(input_credits.windows)};
  }
  return all_credits;
}

}  // namespace gbdt
