// Decomposes each raw score of a model into a constant plus a weighted sum of ensemble outputs and
// linear terms. SHAP values are linear in the model, so each term can be explained separately.
#pragma once

#include <vector>

#include "model/model.hpp"
#include "runtime/types.hpp"

namespace gbdt {

struct AdditiveForm {
  // The coefficient of a term in one raw score.
  struct ScoreFactor {
    uint32_t score;
    double factor;
  };

  struct EnsembleTerm {
    const EnsembleNode* ensemble;
    // By ensemble output. The factors apply to leaf values, so they include 1 / divisor.
    std::vector<std::vector<ScoreFactor>> output_factors;
  };

  // One clipped and centered input of a LinearNode, in a slot that depends on no tree.
  struct LinearTerm {
    const LinearNode* linear;
    size_t input_index;
    std::vector<ScoreFactor> weights;

    SlotIndex get_slot() const { return linear->inputs[input_index]; }
    double evaluate(double value) const { return linear->compute_term(input_index, value); }
  };

  std::vector<double> constants;  // by raw score; they include the ensembles' base scores
  std::vector<EnsembleTerm> ensemble_terms;
  std::vector<LinearTerm> linear_terms;
  std::vector<uint8_t> depends_on_trees;  // by slot

  // Throws InputError if `model` is not additive, or requires a background and has none.
  AdditiveForm(const Model& model, bool has_background);
};

}  // namespace gbdt
