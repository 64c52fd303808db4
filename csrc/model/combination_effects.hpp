// Decomposes one output of a CategoryLookupNode that reads a CategoryCombinationNode into a
// contribution from each of the combined columns.
//
// A column's main effect is the mean of the output over the training rows of one category, minus
// the overall mean. The remainder is divided equally, which for two columns gives their Shapley
// values.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"

namespace gbdt {

// Returns the combination that `node` reads if it is a CategoryLookupNode of one, and null
// otherwise.
const CategoryCombinationNode* find_input_combination(const Model& model, const Node& node);

// Writes each column's digit of `key` to `digits`.
// Returns false if a digit is not a category of its column, as can happen in a hand-written model.
bool decode_key(const Model& model, const CategoryCombinationNode& combination, double key,
                std::span<size_t> digits);

class CombinationEffects {
 public:
  // The last output of `lookup` must be each key's training count.
  CombinationEffects(const Model& model, const CategoryCombinationNode& combination,
                     const CategoryLookupNode& lookup, size_t output);

  // `digits` has each column's digit of the key (see CategoryCombinationNode), and `value` is the
  // lookup's output. The contributions sum to `value` minus the overall mean.
  void compute_contributions(std::span<const size_t> digits, double value,
                             std::span<double> contributions) const;

  // For each column, the sum of its squared contributions over the training rows.
  const std::vector<double>& get_sums_of_squares() const { return sums_of_squares_; }

 private:
  double overall_mean_ = 0;
  std::vector<std::vector<double>> conditional_means_;  // by column, then digit
  std::vector<double> sums_of_squares_;
};

}  // namespace gbdt
