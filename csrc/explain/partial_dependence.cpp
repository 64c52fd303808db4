#include "explain/partial_dependence.hpp"

#include <algorithm>

#include "explain/tree_shap.hpp"

namespace gbdt {
namespace {

constexpr ChildIndex kNoSplit = -1;

// The values of one slot that reach a node.
struct SlotInterval {
  SlotIndex slot;
  ChildIndex lower_split = kNoSplit;
  ChildIndex upper_split = kNoSplit;
  double cover_fraction = 1;  // the product over the path's splits on the slot
};

struct IntervalPath {
  double cover_fraction = 1;
  std::vector<SlotInterval> intervals;  // of the path's multi-column features
};

void narrow_interval(const Tree& tree, ChildIndex split, bool is_left, double cover_fraction,
                     std::vector<SlotInterval>& intervals) {
  const SlotIndex slot = tree.splits[split].slot;
  auto interval = std::ranges::find(intervals, slot, &SlotInterval::slot);
  if (interval == intervals.end()) interval = intervals.insert(interval, {slot});
  interval->cover_fraction *= cover_fraction;
  ChildIndex& bound = is_left ? interval->upper_split : interval->lower_split;
  if (bound == kNoSplit || (tree.splits[split].threshold < tree.splits[bound].threshold) == is_left)
    bound = split;
}

// A leaf adds its value between the thresholds of each interval. `jumps` is by split, then output.
void add_leaf_jumps(const Tree& tree, size_t leaf, const IntervalPath& path,
                    std::span<double> jumps) {
  if (!(path.cover_fraction > 0)) return;
  for (const SlotInterval& interval : path.intervals) {
    const double weight = path.cover_fraction / interval.cover_fraction;
    tree.for_each_leaf_value(leaf, [&](size_t k, double value) {
      if (interval.lower_split != kNoSplit)
        jumps[size_t{tree.output_count} * interval.lower_split + k] += weight * value;
      if (interval.upper_split != kNoSplit)
        jumps[size_t{tree.output_count} * interval.upper_split + k] -= weight * value;
    });
  }
}

}  // namespace

PartialDependence::PartialDependence(const AdditiveForm& form, const ShapFeatureMap& features)
    : functions_(features.feature_count()) {
  for (const AdditiveForm::EnsembleTerm& ensemble_term : form.ensemble_terms) {
    for (const Tree& tree : ensemble_term.ensemble->trees) add_tree(tree, ensemble_term, features);
  }
  for (const AdditiveForm::LinearTerm& term : form.linear_terms) {
    if (features.is_multi_column_feature(term.get_slot()))
      functions_[features.feature_indices[term.get_slot()]].linear_terms.push_back(&term);
  }
  for (Function& function : functions_) {
    for (auto& [score, steps] : function.steps) {
      std::ranges::stable_sort(steps, {}, &Step::threshold);
      for (size_t i = 1; i < steps.size(); ++i) steps[i].value += steps[i - 1].value;
    }
  }
}

// Appends a Step for each split, whose value is the function's jump there.
void PartialDependence::add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                                 const ShapFeatureMap& features) {
  const auto is_multi_column = [&](const Tree::Split& split) {
    return features.is_multi_column_feature(split.slot);
  };
  if (std::ranges::none_of(tree.splits, is_multi_column)) return;
  const std::vector<double> covers = tree.compute_split_covers();
  std::vector<double> jumps(tree.splits.size() * tree.output_count);
  std::vector<IntervalPath> paths(tree.splits.size());
  IntervalPath leaf_path;
  for (ChildIndex s = 0; s < std::ssize(tree.splits); ++s) {
    const IntervalPath parent_path = std::move(paths[s]);
    for (const bool is_left : {true, false}) {
      const ChildIndex child = is_left ? tree.splits[s].left : tree.splits[s].right;
      const double cover_fraction =
          compute_cover_fraction(tree.get_cover(child, covers), covers[s]);
      IntervalPath& path = is_leaf(child) ? leaf_path : paths[child];
      path = parent_path;
      path.cover_fraction *= cover_fraction;
      if (is_multi_column(tree.splits[s]))
        narrow_interval(tree, s, is_left, cover_fraction, path.intervals);
      if (is_leaf(child)) add_leaf_jumps(tree, decode_leaf(child), path, jumps);
    }
  }
  for (size_t index = 0; index < jumps.size(); ++index) {
    if (jumps[index] == 0) continue;
    const Tree::Split& split = tree.splits[index / tree.output_count];
    Function& function = functions_[features.feature_indices[split.slot]];
    for (const auto [score, factor] :
         ensemble_term.output_factors[tree.first_output + index % tree.output_count])
      function.steps[score].push_back({split.threshold, factor * jumps[index]});
  }
}

void PartialDependence::add_changes(size_t feature, double lower_value, double upper_value,
                                    std::span<double> changes) const {
  const auto evaluate_steps = [](const std::vector<Step>& steps, double value) {
    const auto next_step = std::ranges::lower_bound(steps, value, {}, &Step::threshold);
    return next_step == steps.begin() ? 0 : std::prev(next_step)->value;
  };
  for (const auto& [score, steps] : functions_[feature].steps)
    changes[score] += evaluate_steps(steps, upper_value) - evaluate_steps(steps, lower_value);
  for (const AdditiveForm::LinearTerm* term : functions_[feature].linear_terms) {
    for (const auto [score, weight] : term->weights)
      changes[score] += weight * (term->evaluate(upper_value) - term->evaluate(lower_value));
  }
}

}  // namespace gbdt
