// The raw scores as a function of one multi-column feature, with the other features averaged by the
// splits' covers. It is determined up to a constant, so only differences are available.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "explain/feature_map.hpp"

namespace gbdt {

class PartialDependence {
 public:
  PartialDependence(const AdditiveForm& form, const ShapFeatureMap& features);

  // Adds to changes[k] the change in raw score k as `feature` goes from `lower_value` to
  // `upper_value`.
  void add_changes(size_t feature, double lower_value, double upper_value,
                   std::span<double> changes) const;

 private:
  // One piece of a step function.
  struct Step {
    double threshold;
    double value;  // of the function above the threshold
  };

  struct Function {
    std::map<uint32_t, std::vector<Step>> steps;  // by raw score, ascending
    std::vector<const AdditiveForm::LinearTerm*> linear_terms;
  };

  void add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                const ShapFeatureMap& features);

  std::vector<Function> functions_;  // by feature
};

}  // namespace gbdt
