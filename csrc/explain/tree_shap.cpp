#include "explain/tree_shap.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace gbdt {
namespace {

// A pattern is a bit mask of the path elements for which a row is on the path.
constexpr size_t kMaxPatternPathSize = 8;
// PathElement::on_path with a row for every pattern: by path index, then pattern.
constexpr auto kPatternFlags = [] {
  std::array<std::array<int64_t, 1 << kMaxPatternPathSize>, kMaxPatternPathSize> flags{};
  for (size_t path_index = 0; path_index < flags.size(); ++path_index) {
    for (int64_t pattern = 0; pattern < std::ssize(flags[path_index]); ++pattern)
      flags[path_index][pattern] = -(pattern >> path_index & 1);
  }
  return flags;
}();

void update_path_flags(const Tree& tree, const Tree::Split& split, bool is_left,
                       const SlotMatrix& matrix, size_t value_index, const int64_t* parent_on_path,
                       int64_t* on_path) {
  if (matrix.row_count == 0) return;
  const double* values = matrix.get_values(value_index);
  if (split.category_set_index < 0) {
    get_kernels<LeafShapleyKernels>().update_path_flags(split, is_left, values, parent_on_path,
                                                        matrix.stride, on_path);
    return;
  }
  for (size_t i = 0; i < matrix.stride; ++i)
    on_path[i] = parent_on_path[i] & -int64_t{goes_left(tree, split, values[i]) == is_left};
}

}  // namespace

TreeShapTraversal::TreeShapTraversal(const ShapFeatureMap& features, const SlotMatrix& background,
                                     size_t interaction_stride, ThreadPool& pool)
    : features_(features),
      background_(background),
      interaction_stride_(interaction_stride),
      pool_(pool),
      background_order_(background.row_count),
      partition_scratch_(background.row_count) {
  path_flags_.emplace_back(background.stride + kBlockRows, -1);
  std::iota(background_order_.begin(), background_order_.end(), 0);
}

void TreeShapTraversal::add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                                 const SlotMatrix& explained, double* sums, size_t score_stride) {
  const std::vector<double> covers = tree.compute_split_covers();
  const int64_t* root_flags = &path_flags_[0][background_.stride];
  const auto visit_node = [&](ChildIndex child) {
    if (is_leaf(child)) {
      if (decode_leaf(child) % 64 == 1) pool_.throw_if_cancelled();
      leaf_outputs_.clear();
      tree.for_each_leaf_value(decode_leaf(child), [&](size_t k, double value) {
        for (const auto [score, factor] : ensemble_term.output_factors[tree.first_output + k])
          leaf_outputs_.push_back({sums + score * score_stride, factor * value});
      });
      explain_leaf(explained.stride);
      return;
    }
    const uint32_t feature = features_.feature_indices[tree.splits[child].slot];
    const size_t path_index =
        std::ranges::find(path_, feature, &PathElement::feature) - path_.begin();
    if (path_index == path_.size())
      path_.push_back({.feature = feature, .zero_fraction = 1, .on_path = root_flags});
    stack_.push_back({.split = child,
                      .visited_child_count = 0,
                      .path_index = path_index,
                      .parent_element = path_[path_index]});
  };
  visit_node(tree.root());
  while (!stack_.empty()) {
    StackFrame& frame = stack_.back();
    if (frame.visited_child_count == 2) {
      path_[frame.path_index] = frame.parent_element;
      // The feature leaves the path with its topmost split.
      if (frame.parent_element.on_path == root_flags) path_.pop_back();
      stack_.pop_back();
      continue;
    }
    const bool is_left = frame.visited_child_count++ == 0;
    const ChildIndex child =
        is_left ? tree.splits[frame.split].left : tree.splits[frame.split].right;
    const double cover_fraction =
        compute_cover_fraction(tree.get_cover(child, covers), covers[frame.split]);
    path_[frame.path_index] = {.feature = frame.parent_element.feature,
                               .zero_fraction = frame.parent_element.zero_fraction * cover_fraction,
                               .on_path = compute_child_flags(tree, frame, is_left, explained)};
    visit_node(child);
  }
}

const int64_t* TreeShapTraversal::compute_child_flags(const Tree& tree, const StackFrame& frame,
                                                      bool is_left, const SlotMatrix& explained) {
  const size_t depth = stack_.size();
  const size_t explained_offset = background_.stride;
  if (depth == path_flags_.size()) path_flags_.emplace_back(path_flags_[0].size());
  const Tree::Split& split = tree.splits[frame.split];
  const size_t value_index = features_.value_indices[split.slot];
  const int64_t* parent_on_path = frame.parent_element.on_path;
  int64_t* flags = path_flags_[depth].data();
  update_path_flags(tree, split, is_left, background_, value_index,
                    parent_on_path - explained_offset, flags);
  update_path_flags(tree, split, is_left, explained, value_index, parent_on_path,
                    flags + explained_offset);
  return flags + explained_offset;
}

void TreeShapTraversal::explain_leaf(size_t row_count) {
  if (path_.empty() || leaf_outputs_.empty()) return;
  size_t point_count = ceil_div(path_.size(), 2);
  if (point_count > 2 * kMaxPointsPerPass) point_count = round_up(point_count, kMaxPointsPerPass);
  if (point_count >= quadrature_rules_.size()) quadrature_rules_.resize(point_count + 1);
  if (quadrature_rules_[point_count].points.empty())
    quadrature_rules_[point_count] = QuadratureRule(point_count);
  kernel_scratch_.resize(std::max(kernel_scratch_.size(), 3 * kMaxPointsPerPass * path_.size()));
  const LeafShapleyInput input{.path = path_,
                               .outputs = leaf_outputs_,
                               .quadrature = quadrature_rules_[point_count],
                               .weight = 1,
                               .row_count = row_count,
                               .interaction_stride = interaction_stride_,
                               .scratch = kernel_scratch_.data()};
  if (background_.row_count == 0) {
    get_kernels<LeafShapleyKernels>().accumulate_shap_values(input);
    return;
  }
  background_path_ = path_;
  if (interaction_stride_ > 0) {
    explain_leaf_with_background(input);
  } else {
    explain_leaf_by_pattern(input);
  }
}

// Rows with the same pattern have the same Shapley values. If the path has fewer patterns than
// there are rows, this explains each pattern once and copies the result to its rows.
void TreeShapTraversal::explain_leaf_by_pattern(LeafShapleyInput input) {
  const size_t row_count = input.row_count;
  const bool uses_patterns =
      path_.size() <= kMaxPatternPathSize && size_t{1} << path_.size() < row_count;
  input.row_count = uses_patterns ? round_up(size_t{1} << path_.size(), 8) : row_count;
  std::array<uint16_t, kBlockRows> result_indices{};  // by row: its pattern, or the row itself
  if (!uses_patterns) std::iota(result_indices.begin(), result_indices.begin() + row_count, 0);
  for (uint32_t j = 0; j < path_.size(); ++j) {
    background_path_[j].feature = j;
    if (!uses_patterns) continue;
    background_path_[j].on_path = kPatternFlags[j].data();
    for (size_t row = 0; row < row_count; ++row)
      result_indices[row] |= path_[j].on_path[row] & (1 << j);
  }
  unit_shap_values_.assign(path_.size() * input.row_count, 0);
  const LeafOutput unit_output{.sums = unit_shap_values_.data(), .value = 1};
  input.outputs = {&unit_output, 1};
  explain_leaf_with_background(input);
  for (size_t j = 0; j < path_.size(); ++j) {
    const double* unit_values = &unit_shap_values_[j * input.row_count];
    for (const auto [sums, value] : leaf_outputs_) {
      double* feature_sums = sums + path_[j].feature * row_count;
      for (size_t row = 0; row < row_count; ++row)
        feature_sums[row] += unit_values[result_indices[row]] * value;
    }
  }
}

// For a single background row, each zero fraction is 1 or 0. A radix sort groups the background
// rows by pattern, and each group takes one weighted kernel call.
void TreeShapTraversal::explain_leaf_with_background(LeafShapleyInput input) {
  const auto is_on_path = [&](const PathElement& element, RowIndex background_row) {
    return (element.on_path - background_.stride)[background_row] != 0;
  };
  for (const PathElement& element : path_) {
    size_t on_path_count = 0;
    size_t off_path_count = 0;
    for (const RowIndex row : background_order_) {
      background_order_[on_path_count] = partition_scratch_[off_path_count] = row;
      const size_t increment = is_on_path(element, row) ? 1 : 0;
      on_path_count += increment;
      off_path_count += 1 - increment;
    }
    std::copy_n(partition_scratch_.data(), off_path_count,
                background_order_.data() + on_path_count);
  }
  input.path = background_path_;
  for (size_t begin = 0, end = 0; begin < background_order_.size(); begin = end) {
    const auto has_same_flag = [&](const PathElement& element) {
      return is_on_path(element, background_order_[begin]) ==
             is_on_path(element, background_order_[end]);
    };
    while (end < background_order_.size() && std::ranges::all_of(path_, has_same_flag)) ++end;
    for (size_t j = 0; j < path_.size(); ++j)
      background_path_[j].zero_fraction = is_on_path(path_[j], background_order_[begin]) ? 1 : 0;
    input.weight = static_cast<double>(end - begin) / static_cast<double>(background_order_.size());
    get_kernels<LeafShapleyKernels>().accumulate_shap_values(input);
  }
}

}  // namespace gbdt
