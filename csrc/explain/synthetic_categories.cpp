#include "explain/synthetic_categories.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "explain/synthetic_background.hpp"
#include "model/combination_effects.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

struct WeightedDigit {
  size_t digit;  // see CategoryCombinationNode
  double weight;
};
using DigitWeights = std::vector<WeightedDigit>;  // in ascending order of digit

// The training counts of one column's categories, for each category of a column paired with it.
struct ConditionalCounts {
  ColumnIndex parent;
  std::vector<DigitWeights> counts;  // by digit of `parent`
};

using PairCounts = std::map<ColumnIndex, std::vector<ConditionalCounts>>;

// Appends the pairs' columns to `column_order`, in order of appearance.
PairCounts read_pair_counts(const Model& model, std::vector<ColumnIndex>& column_order) {
  PairCounts pair_counts;
  std::set<const CategoryCombinationNode*> visited_combinations;
  for (const Node& node : model.nodes) {
    const CategoryCombinationNode* combination = find_input_combination(model, node);
    if (combination == nullptr || combination->columns.size() != 2 ||
        visited_combinations.contains(combination))
      continue;
    const auto& lookup = std::get<CategoryLookupNode>(node);
    std::array<std::vector<DigitWeights>, 2> counts;
    std::array<size_t, 2> digits{};
    for (int64_t id = 0; id < std::ssize(combination->keys); ++id) {
      const double count = lookup.get_values(id)[lookup.value_count - 1];
      if (!(count > 0) || !decode_key(model, *combination, combination->keys[id], digits)) continue;
      for (size_t side = 0; side < 2; ++side) {
        if (digits[1 - side] >= counts[side].size()) counts[side].resize(digits[1 - side] + 1);
        counts[side][digits[1 - side]].push_back({digits[side], count});
      }
    }
    if (counts[0].empty()) continue;
    visited_combinations.insert(combination);
    for (size_t side = 0; side < 2; ++side) {
      const ColumnIndex column = combination->columns[side];
      if (!pair_counts.contains(column)) column_order.push_back(column);
      pair_counts[column].push_back({combination->columns[1 - side], std::move(counts[side])});
    }
  }
  return pair_counts;
}

// The result has an element for every digit up to the largest, so its index is the digit.
DigitWeights compute_marginal_counts(const ConditionalCounts& conditional) {
  DigitWeights marginal;
  for (const DigitWeights& counts : conditional.counts) {
    for (const auto [digit, count] : counts) {
      while (marginal.size() <= digit) marginal.push_back({marginal.size(), 0});
      marginal[digit].weight += count;
    }
  }
  return marginal;
}

// Returns a column's distribution given several parents, which are assumed to be conditionally
// independent (naive Bayes). Ignores a parent that excludes every remaining category.
DigitWeights combine_conditionals(std::vector<const DigitWeights*> conditionals,
                                  const DigitWeights& marginal) {
  if (conditionals.empty()) return marginal;
  std::ranges::stable_sort(conditionals, {}, [](const auto* counts) { return counts->size(); });
  DigitWeights weights = *conditionals[0];
  for (const DigitWeights* counts : std::span(conditionals).subspan(1)) {
    size_t kept_count = 0;
    auto position = counts->begin();
    for (const auto [digit, weight] : weights) {
      position =
          std::ranges::lower_bound(position, counts->end(), digit, {}, &WeightedDigit::digit);
      if (position == counts->end() || digit >= marginal.size()) break;
      if (position->digit == digit && marginal[digit].weight > 0)
        weights[kept_count++] = {digit, weight * position->weight / marginal[digit].weight};
    }
    if (kept_count > 0) weights.resize(kept_count);
  }
  return weights;
}

// Generates `column` conditional on every paired column that is in `columns`.
std::vector<double> generate_categories(ColumnIndex column,
                                        std::span<const ConditionalCounts> pairs,
                                        const GeneratedColumns& columns) {
  // The rows of a stratum have the same categories in all parents.
  using ParentDigits = std::vector<size_t>;
  std::vector<const ConditionalCounts*> parents;
  for (const ConditionalCounts& pair : pairs) {
    if (columns.contains(pair.parent)) parents.push_back(&pair);
  }
  std::map<ParentDigits, std::vector<uint32_t>> strata;
  ParentDigits digits(parents.size());
  for (const uint32_t row : sample_permutation(derive_seed(column, 0), kSyntheticRowCount)) {
    for (size_t index = 0; index < parents.size(); ++index) {
      const double category_id = columns.at(parents[index]->parent)[row];
      digits[index] = std::isnan(category_id) ? 0 : static_cast<size_t>(category_id) + 1;
    }
    strata[digits].push_back(row);
  }
  const DigitWeights marginal = compute_marginal_counts(pairs[0]);
  std::vector<double> values(kSyntheticRowCount);
  for (const auto& [parent_digits, rows] : strata) {
    std::vector<const DigitWeights*> conditionals;
    for (size_t index = 0; index < parents.size(); ++index) {
      const std::vector<DigitWeights>& counts = parents[index]->counts;
      if (parent_digits[index] < counts.size() && !counts[parent_digits[index]].empty())
        conditionals.push_back(&counts[parent_digits[index]]);
    }
    const DigitWeights weights = combine_conditionals(std::move(conditionals), marginal);
    double total_weight = 0;
    for (const WeightedDigit& candidate : weights) total_weight += candidate.weight;
    // Systematic sampling.
    const double offset = sample_uniform(derive_seed(column, 1), rows[0]);
    const double spacing = total_weight / static_cast<double>(rows.size());
    double cumulative_weight = weights[0].weight;
    for (size_t index = 0, position = 0; index < rows.size(); ++index) {
      while (position + 1 < weights.size() &&
             cumulative_weight <= (static_cast<double>(index) + offset) * spacing)
        cumulative_weight += weights[++position].weight;
      const size_t digit = weights[position].digit;
      values[rows[index]] = digit == 0 ? std::nan("") : static_cast<double>(digit - 1);
    }
  }
  return values;
}

}  // namespace

void generate_category_columns(const Model& model, GeneratedColumns& columns) {
  std::vector<ColumnIndex> column_order;
  const PairCounts pair_counts = read_pair_counts(model, column_order);
  const auto count_parents = [&](ColumnIndex column) {
    return std::ranges::count_if(pair_counts.at(column), [&](const ConditionalCounts& pair) {
      return columns.contains(pair.parent);
    });
  };
  // Maximum cardinality search: if the graph of pairs is chordal, the parents of each column are
  // paired with each other, so their categories are compatible.
  while (!column_order.empty()) {
    const auto next = std::ranges::max_element(column_order, {}, count_parents);
    columns[*next] = generate_categories(*next, pair_counts.at(*next), columns);
    column_order.erase(next);
  }
}

}  // namespace gbdt
