#include "learner/init_constraints.hpp"

#include <algorithm>
#include <set>

#include "features/warm_start.hpp"

namespace gbdt {
namespace {

using ColumnSet = std::set<ColumnIndex>;

// Returns the input columns on which each feature slot depends.
std::vector<ColumnSet> find_slot_columns(const Model& model) {
  std::vector<ColumnSet> slot_columns;
  slot_columns.reserve(model.slot_count());
  for (ColumnIndex column = 0; column < model.column_count(); ++column)
    slot_columns.push_back({column});
  for (const Node& node : model.nodes) {
    ColumnSet columns;
    for (const SlotIndex slot : get_input_slots(node))
      columns.insert(slot_columns[slot].begin(), slot_columns[slot].end());
    slot_columns.resize(slot_columns.size() + get_output_count(node), columns);
  }
  return slot_columns;
}

class InitConstraintChecker {
 public:
  InitConstraintChecker(const Model& model, const ColumnConstraints& constraints)
      : schema_(model.schema), constraints_(constraints), slot_columns_(find_slot_columns(model)) {}

  // A split is monotone if the leaf values of its two subtrees do not overlap.
  void check_tree(const Tree& tree) const {
    using ValueRange = std::pair<double, double>;
    std::vector<ValueRange> ranges(tree.splits.size());
    const auto get_range = [&](ChildIndex child) {
      if (!is_leaf(child)) return ranges[child];
      double value = 0;
      tree.for_each_leaf_value(decode_leaf(child), [&](size_t, double term) { value += term; });
      return ValueRange{value, value};
    };
    for (size_t i = tree.splits.size(); i-- > 0;) {
      const auto [left_min, left_max] = get_range(tree.splits[i].left);
      const auto [right_min, right_max] = get_range(tree.splits[i].right);
      ranges[i] = {std::min(left_min, right_min), std::max(left_max, right_max)};
      check_direction(tree.splits[i].slot, left_max <= right_min, left_min >= right_max);
    }
    std::vector<ColumnSet> path_columns(tree.splits.size());
    for (size_t i = 0; i < tree.splits.size(); ++i) {
      const Tree::Split& split = tree.splits[i];
      path_columns[i].insert(slot_columns_[split.slot].begin(), slot_columns_[split.slot].end());
      check_interaction(path_columns[i]);
      for (const ChildIndex child : {split.left, split.right}) {
        if (!is_leaf(child)) path_columns[child] = path_columns[i];
      }
    }
  }

  void check_linear_term(const LinearNode& term) const {
    for (size_t j = 0; j < term.inputs.size(); ++j) {
      check_direction(term.inputs[j], term.weights[j] >= 0, term.weights[j] <= 0);
      check_interaction(slot_columns_[term.inputs[j]]);
    }
  }

 private:
  void check_direction(SlotIndex slot, bool is_increasing, bool is_decreasing) const {
    if (constraints_.monotone_directions.empty()) return;
    for (const ColumnIndex column : slot_columns_[slot]) {
      const int8_t direction = constraints_.monotone_directions[column];
      if (direction == 0 || (slot == column && (direction > 0 ? is_increasing : is_decreasing)))
        continue;
      throw_input_error(ErrorArgument{"monotonic_cst"}, " cannot hold for ",
                        schema_.make_error_column(column),
                        ": init_model was trained without that constraint");
    }
  }

  void check_interaction(const ColumnSet& columns) const {
    const auto contains_columns = [&](const std::vector<ColumnIndex>& group) {
      return std::ranges::all_of(
          columns, [&](ColumnIndex column) { return std::ranges::count(group, column) > 0; });
    };
    if (constraints_.interaction_groups.empty() ||
        std::ranges::any_of(constraints_.interaction_groups, contains_columns))
      return;
    throw_input_error(ErrorArgument{"interaction_cst"},
                      " cannot hold: init_model combines columns of different groups");
  }

  const Schema& schema_;
  const ColumnConstraints& constraints_;
  std::vector<ColumnSet> slot_columns_;
};

}  // namespace

void check_init_constraints(const Model& init_model, const ColumnConstraints& constraints) {
  if (constraints.monotone_directions.empty() && constraints.interaction_groups.empty()) return;
  const InitConstraintChecker checker(init_model, constraints);
  for (const Tree& tree : get_init_ensemble(&init_model)->trees) checker.check_tree(tree);
  if (const auto term = merge_linear_terms(init_model)) checker.check_linear_term(*term);
}

}  // namespace gbdt
