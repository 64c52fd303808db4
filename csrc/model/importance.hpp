// Gain importance: how much a model uses each of its slots.
#pragma once

#include <vector>

#include "model/model.hpp"

namespace gbdt {

// Returns, for each slot, the sum of transform(gain) over the splits on it, plus its fraction of
// the importance of each derived slot that reads it. An input of an additive LinearNode adds
// transform(gain) - transform(0), so a constant `transform` counts splits only.
std::vector<double> compute_slot_importances(const Model& model, double (*transform)(double gain));

struct InputFraction {
  SlotIndex slot;
  double fraction;
};

// Returns each input's fraction of the variation of one output of `node`. For a lookup of a
// category combination, the inputs are the combined columns.
std::vector<InputFraction> compute_input_fractions(const Model& model, const Node& node,
                                                   size_t output);

}  // namespace gbdt
