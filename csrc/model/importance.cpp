#include "model/importance.hpp"

#include <cmath>
#include <numeric>

#include "model/combination_effects.hpp"

namespace gbdt {
namespace {

// Returns the square of each weight times its input's clipping range, relative to the largest.
std::vector<double> compute_squared_ranges(const LinearNode& linear, size_t output) {
  std::vector<double> ranges;
  for (size_t j = 0; j < linear.inputs.size(); ++j) {
    const double range = linear.upper_bounds[j] - linear.lower_bounds[j];
    const double weight = linear.weights[output * linear.inputs.size() + j];
    ranges.push_back(std::abs(weight * (std::isfinite(range) ? range : 1)));
  }
  const double max_range = std::ranges::max(ranges);
  for (double& range : ranges) range = (range / max_range) * (range / max_range);
  return ranges;
}

void add_node_gains(const Node& node, double (*transform)(double gain), std::span<double> totals) {
  if (const auto* ensemble = std::get_if<EnsembleNode>(&node)) {
    for (const Tree& tree : ensemble->trees) {
      for (const Tree::Split& split : tree.splits) totals[split.slot] += transform(split.gain);
    }
  } else if (const auto* linear = std::get_if<LinearNode>(&node)) {
    for (size_t j = 0; j < linear->gains.size(); ++j)
      totals[linear->inputs[j]] += transform(std::max(linear->gains[j], 0.0)) - transform(0);
  }
}

}  // namespace

std::vector<InputFraction> compute_input_fractions(const Model& model, const Node& node,
                                                   size_t output) {
  std::vector<SlotIndex> inputs = get_input_slots(node);
  std::vector<double> variations(inputs.size(), 1);
  if (const CategoryCombinationNode* combination = find_input_combination(model, node)) {
    inputs = combination->columns;
    variations = CombinationEffects(model, *combination, std::get<CategoryLookupNode>(node), output)
                     .get_sums_of_squares();
  } else if (const auto* arithmetic = std::get_if<ArithmeticNode>(&node)) {
    variations = {arithmetic->left_fraction, 1 - arithmetic->left_fraction};
  } else if (const auto* linear = std::get_if<LinearNode>(&node)) {
    variations = compute_squared_ranges(*linear, output);
  }
  const double total = std::accumulate(variations.begin(), variations.end(), 0.0);
  const bool is_uniform = !(total > 0 && std::isfinite(total));
  std::vector<InputFraction> fractions;
  fractions.reserve(inputs.size());
  for (size_t j = 0; j < inputs.size(); ++j)
    fractions.push_back(
        {inputs[j], is_uniform ? 1 / static_cast<double>(inputs.size()) : variations[j] / total});
  return fractions;
}

std::vector<double> compute_slot_importances(const Model& model, double (*transform)(double gain)) {
  std::vector<double> totals(model.slot_count());
  // A lookup of a category combination credits the combined columns directly. That gain is kept
  // separate, so that the combination node does not propagate it again.
  std::vector<double> combination_totals(totals.size());
  size_t first_slot = totals.size();
  for (size_t node_index = model.nodes.size(); node_index-- > 0;) {
    const Node& node = model.nodes[node_index];
    first_slot -= get_output_count(node);
    add_node_gains(node, transform, totals);
    for (size_t output = 0; output < get_output_count(node); ++output) {
      const double total = totals[first_slot + output];
      totals[first_slot + output] += combination_totals[first_slot + output];
      if (total == 0) continue;
      if (find_input_combination(model, node) != nullptr)
        combination_totals[std::get<CategoryLookupNode>(node).column] += total;
      for (const auto [slot, fraction] : compute_input_fractions(model, node, output))
        totals[slot] += total * fraction;
    }
  }
  return totals;
}

}  // namespace gbdt
