#include "model/combination_effects.hpp"

#include <cmath>

namespace gbdt {

bool decode_key(const Model& model, const CategoryCombinationNode& combination, double key,
                std::span<size_t> digits) {
  for (size_t j = digits.size(); j-- > 0;) {
    const double quotient = std::floor(key / combination.radices[j]);
    const double digit = key - quotient * combination.radices[j];
    const size_t digit_count = model.schema.columns[combination.columns[j]].categories.size() + 2;
    if (!(digit >= 0 && digit < static_cast<double>(digit_count))) return false;
    digits[j] = static_cast<size_t>(digit);
    key = quotient;
  }
  return true;
}

const CategoryCombinationNode* find_input_combination(const Model& model, const Node& node) {
  const auto* lookup = std::get_if<CategoryLookupNode>(&node);
  if (lookup == nullptr) return nullptr;
  size_t slot = model.column_count();
  for (auto input = model.nodes.begin(); slot <= lookup->column;
       slot += get_output_count(*input++)) {
    if (slot == lookup->column) return std::get_if<CategoryCombinationNode>(&*input);
  }
  return nullptr;
}

CombinationEffects::CombinationEffects(const Model& model,
                                       const CategoryCombinationNode& combination,
                                       const CategoryLookupNode& lookup, size_t output)
    : sums_of_squares_(combination.columns.size()) {
  std::vector<size_t> digits(combination.columns.size());
  const auto for_each_key = [&](const auto& visit) {
    for (int64_t id = 0; id < std::ssize(combination.keys); ++id) {
      const double count = lookup.get_values(id)[lookup.value_count - 1];
      if (count > 0 && decode_key(model, combination, combination.keys[id], digits))
        visit(count, double{lookup.get_values(id)[output]});
    }
  };
  for (const ColumnIndex column : combination.columns)
    conditional_means_.emplace_back(model.schema.columns[column].categories.size() + 2);
  std::vector<std::vector<double>> category_counts = conditional_means_;
  double total_count = 0;
  for_each_key([&](double count, double value) {
    total_count += count;
    overall_mean_ += count * value;
    for (size_t j = 0; j < digits.size(); ++j) {
      category_counts[j][digits[j]] += count;
      conditional_means_[j][digits[j]] += count * value;
    }
  });
  // Every key of a category without training rows is unseen.
  const double unseen_value = lookup.get_values(std::ssize(combination.keys))[output];
  const auto convert_to_mean = [&](double& sum, double count) {
    sum = count > 0 ? sum / count : unseen_value;
  };
  convert_to_mean(overall_mean_, total_count);
  for (size_t j = 0; j < digits.size(); ++j) {
    for (size_t digit = 0; digit < category_counts[j].size(); ++digit)
      convert_to_mean(conditional_means_[j][digit], category_counts[j][digit]);
  }
  std::vector<double> contributions(digits.size());
  for_each_key([&](double count, double value) {
    compute_contributions(digits, value, contributions);
    for (size_t j = 0; j < digits.size(); ++j)
      sums_of_squares_[j] += count * contributions[j] * contributions[j];
  });
}

void CombinationEffects::compute_contributions(std::span<const size_t> digits, double value,
                                               std::span<double> contributions) const {
  double remainder = value - overall_mean_;
  for (size_t j = 0; j < digits.size(); ++j) {
    contributions[j] = conditional_means_[j][digits[j]] - overall_mean_;
    remainder -= contributions[j];
  }
  for (double& contribution : contributions)
    contribution += remainder / static_cast<double>(digits.size());
}

}  // namespace gbdt
