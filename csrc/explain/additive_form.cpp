#include "explain/additive_form.hpp"

#include <algorithm>
#include <map>

#include "model/linear_leaves.hpp"

namespace gbdt {
namespace {

using FactorMap = std::map<uint32_t, double>;  // a slot's coefficient, by raw score

void require_additive(bool condition, const char* violation) {
  if (condition) return;
  throw_input_error(
      "SHAP values require a model that is a sum of trees and linear terms, but this model ",
      violation, ". Explain its base estimators, or a student from stacking.distill");
}

// For each slot, whether it depends on an ensemble.
std::vector<uint8_t> find_tree_dependent_slots(const Model& model) {
  std::vector<uint8_t> is_dependent(model.column_count());
  for (const Node& node : model.nodes) {
    const bool is_dependent_node = std::holds_alternative<EnsembleNode>(node) ||
                                   std::ranges::any_of(get_input_slots(node), [&](SlotIndex slot) {
                                     return is_dependent[slot];
                                   });
    is_dependent.resize(is_dependent.size() + get_output_count(node), is_dependent_node ? 1 : 0);
  }
  return is_dependent;
}

// For each slot, whether it is a score (of trees, a LinearNode or a LinkNode) rather than a
// feature.
std::vector<uint8_t> find_score_slots(const Model& model,
                                      std::span<const uint8_t> depends_on_trees) {
  std::vector<uint8_t> is_score(model.column_count());
  for (const Node& node : model.nodes) {
    const bool is_score_node = depends_on_trees[is_score.size()] != 0 ||
                               std::holds_alternative<LinearNode>(node) ||
                               std::holds_alternative<LinkNode>(node);
    is_score.resize(is_score.size() + get_output_count(node), is_score_node ? 1 : 0);
  }
  return is_score;
}

// Propagates the factors of the node's outputs, which start at `first_slot`, to the inputs that are
// scores. Every other input becomes a linear term.
void expand_linear_node(const LinearNode& linear, size_t first_slot,
                        std::span<const uint8_t> is_score, std::vector<FactorMap>& factors,
                        AdditiveForm& form) {
  for (size_t k = 0; k < linear.biases.size(); ++k) {
    for (const auto& [score, factor] : factors[first_slot + k])
      form.constants[score] += factor * linear.biases[k];
  }
  for (size_t j = 0; j < linear.inputs.size(); ++j) {
    FactorMap weights;
    for (size_t k = 0; k < linear.output_count(); ++k) {
      for (const auto& [score, factor] : factors[first_slot + k])
        weights[score] += factor * linear.weights[k * linear.inputs.size() + j];
    }
    if (weights.empty()) continue;
    if (is_score[linear.inputs[j]] == 0) {
      AdditiveForm::LinearTerm& term = form.linear_terms.emplace_back();
      term = {.linear = &linear, .input_index = j, .weights = {}};
      for (const auto& [score, weight] : weights) {
        if (weight != 0) term.weights.push_back({score, weight});
      }
      continue;
    }
    require_additive(linear.lower_bounds[j] == -HUGE_VAL && linear.upper_bounds[j] == HUGE_VAL,
                     "has a neural network");
    for (const auto& [score, weight] : weights) {
      factors[linear.inputs[j]][score] += weight;
      form.constants[score] -= weight * linear.centers[j];
    }
  }
}

}  // namespace

// Propagates the factors backward from the final link, one node at a time.
AdditiveForm::AdditiveForm(const Model& model, bool has_background)
    : constants(model.link().inputs.size()), depends_on_trees(find_tree_dependent_slots(model)) {
  require_constant_leaves(model, "computing SHAP values or feature effects");
  const std::vector<uint8_t> is_score = find_score_slots(model, depends_on_trees);
  std::vector<FactorMap> factors(model.slot_count());
  for (uint32_t score = 0; score < constants.size(); ++score)
    factors[model.link().inputs[score]][score] += 1;
  size_t first_slot = factors.size();
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    first_slot -= get_output_count(*node);
    if (const auto* linear = std::get_if<LinearNode>(&*node)) {
      expand_linear_node(*linear, first_slot, is_score, factors, *this);
      continue;
    }
    const auto* ensemble = std::get_if<EnsembleNode>(&*node);
    const auto* link = std::get_if<LinkNode>(&*node);
    if (ensemble != nullptr) ensemble_terms.push_back({ensemble, {}});
    for (size_t k = 0; k < get_output_count(*node); ++k) {
      const FactorMap& slot_factors = factors[first_slot + k];
      if (ensemble != nullptr) {
        std::vector<ScoreFactor>& leaf_factors =
            ensemble_terms.back().output_factors.emplace_back();
        for (const auto& [score, factor] : slot_factors) {
          leaf_factors.push_back({score, factor / ensemble->divisor});
          constants[score] += leaf_factors.back().factor * ensemble->base_scores[k];
        }
      } else if (link != nullptr && link->kind == LinkKind::identity) {
        for (const auto& [score, factor] : slot_factors) factors[link->inputs[k]][score] += factor;
      } else {
        require_additive(slot_factors.empty(),
                         link != nullptr ? "blends its base estimators after their link functions"
                                         : "computes a median, or reads columns directly");
      }
    }
  }
  for (size_t column = 0; column < model.column_count(); ++column)
    require_additive(factors[column].empty(), "reads columns directly");
  for (const EnsembleTerm& term : ensemble_terms) {
    for (const Tree& tree : term.ensemble->trees) {
      for (const Tree::Split& split : tree.splits)
        require_additive(depends_on_trees[split.slot] == 0, "has several layers");
    }
  }
  // Only a booster's linear term, which has gains, is centered on the training means.
  for (const LinearTerm& term : linear_terms) {
    if (!has_background && term.linear->gains.empty())
      throw_input_error(
          "SHAP values of a stack with a linear base estimator need a background: pass "
          "background, ",
          "for example 100 of the training rows");
  }
}

}  // namespace gbdt
