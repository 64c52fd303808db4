#include "learner/out_of_bag.hpp"

#include <algorithm>

#include "predict/engines/tree_traversal.hpp"
#include "runtime/assert.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// A row whose value in `permuted_column`, if there is one, comes from `source_row`.
struct PermutedRow {
  RowIndex row;
  ColumnIndex permuted_column = ~0U;
  RowIndex source_row = 0;
};

// Finds the leaves of out-of-bag rows from their bins.
class OutOfBagTraversal {
 public:
  OutOfBagTraversal(const ForestDataset& dataset, const Tree& tree,
                    std::span<const BinnedSplit> splits)
      : dataset_(dataset), splits_(splits) {
    const auto make_node = [&](ChildIndex child) -> FlatNode {
      if (is_leaf(child)) return {.feature = splits.empty() ? 0 : splits[0].feature};
      const FeatureIndex feature = splits[child].feature;
      return {.split_index = static_cast<uint32_t>(child),
              .feature = feature,
              .column = dataset.binned_matrix().features()[feature].column};
    };
    flatten_subtree(tree, tree.root(), tree.compute_split_covers(), nodes_, make_node);
  }

  // Accepts at most kBlockRows `rows`.
  void find_leaves(std::span<const PermutedRow> rows, ChildIndex* leaves) const {
    GBDT_ASSERT(rows.size() <= kBlockRows);
    if (splits_.empty()) {
      std::fill_n(leaves, rows.size(), encode_leaf(0));
      return;
    }
    Block<int32_t> node_indices{};
    Block<uint32_t> items;
    const auto goes_right = [&](const FlatNode& node, uint32_t item) {
      const PermutedRow& row = rows[item];
      return !splits_[node.split_index].condition.goes_left(dataset_.get_out_of_bag_bin(
          node.column == row.permuted_column ? row.source_row : row.row, node.feature));
    };
    traverse_nodes(
        nodes_.data(), node_indices.data(), items.data(), rows.size(), goes_right,
        [&](uint32_t item, int32_t node_index) { leaves[item] = nodes_[node_index].child; });
  }

 private:
  struct FlatNode {
    ChildIndex child = 0;
    uint32_t split_index = 0;
    FeatureIndex feature = 0;
    ColumnIndex column = 0;
  };

  const ForestDataset& dataset_;
  std::span<const BinnedSplit> splits_;
  std::vector<FlatNode> nodes_;
};

// For classes, omits a term that is constant for the row, and so cancels in a difference of errors.
double compute_leaf_squared_error(const ForestDataset& dataset, const Tree& tree, ChildIndex leaf,
                                  size_t row) {
  const double* labels = dataset.get_row_labels(row);
  double error = 0;
  tree.for_each_leaf_value(decode_leaf(leaf), [&](size_t k, double value) {
    const double residual = dataset.has_class_labels() ? value : value - labels[k];
    const bool is_true_class = dataset.has_class_labels() && static_cast<double>(k) == *labels;
    error += residual * residual - (is_true_class ? 2 * value : 0);
  });
  return error;
}

// For each row, permutes only the columns on its decision path: no other can change its leaf.
std::vector<double> compute_permutation_importances(const ForestDataset& dataset, const Tree& tree,
                                                    std::span<const BinnedSplit> splits,
                                                    const OutOfBagTraversal& traversal,
                                                    const TreeOutOfBagResult& result, uint64_t seed,
                                                    ThreadPool& pool) {
  std::vector<ChildIndex> split_parents(splits.size(), -1);
  std::vector<ChildIndex> leaf_parents(tree.leaf_count(), -1);
  for (ChildIndex split = 0; split < std::ssize(splits); ++split) {
    for (const ChildIndex child : {tree.splits[split].left, tree.splits[split].right}) {
      if (is_leaf(child)) {
        leaf_parents[decode_leaf(child)] = split;
      } else {
        split_parents[child] = split;
      }
    }
  }
  std::vector<double> error_increases(dataset.schema().columns.size());
  std::vector<PermutedRow> pending_rows;
  Block<double> baseline_errors;  // of `pending_rows`, without the permutation
  const auto flush_pending_rows = [&] {
    pool.throw_if_cancelled();
    Block<ChildIndex> leaves;
    traversal.find_leaves(pending_rows, leaves.data());
    for (size_t i = 0; i < pending_rows.size(); ++i) {
      const size_t row = pending_rows[i].row;
      error_increases[pending_rows[i].permuted_column] +=
          dataset.label_info().get_weight(row) *
          (compute_leaf_squared_error(dataset, tree, leaves[i], row) - baseline_errors[i]);
    }
    pending_rows.clear();
  };
  const std::vector<uint32_t> permutation = sample_permutation(seed, result.row_indices.size());
  std::vector<RowIndex> last_permuted_rows(error_increases.size(), ~0U);  // one per column
  double total_weight = 0;
  for (size_t i = 0; i < result.row_indices.size(); ++i) {
    const RowIndex row = result.row_indices[i];
    const double error = compute_leaf_squared_error(dataset, tree, result.leaves[i], row);
    total_weight += dataset.label_info().get_weight(row);
    for (ChildIndex split = leaf_parents[decode_leaf(result.leaves[i])]; split >= 0;
         split = split_parents[split]) {
      const ColumnIndex column = dataset.binned_matrix().features()[splits[split].feature].column;
      if (std::exchange(last_permuted_rows[column], row) == row) continue;
      baseline_errors[pending_rows.size()] = error;
      pending_rows.push_back({row, column, result.row_indices[permutation[i]]});
      if (pending_rows.size() == kBlockRows) flush_pending_rows();
    }
  }
  flush_pending_rows();
  for (double& increase : error_increases) increase /= total_weight;
  return error_increases;
}

}  // namespace

TreeOutOfBagResult::TreeOutOfBagResult(const ForestDataset& dataset, const Tree& tree,
                                       std::span<const BinnedSplit> splits,
                                       std::span<const float> bag_weights,
                                       bool computes_importances, uint64_t seed, ThreadPool& pool) {
  for (RowIndex row = 0; row < bag_weights.size(); ++row) {
    if (bag_weights[row] == 0) row_indices.push_back(row);
  }
  leaves.resize(row_indices.size());
  const OutOfBagTraversal traversal(dataset, tree, splits);
  for_each_block({0, row_indices.size()}, [&](IndexRange block) {
    pool.throw_if_cancelled();
    Block<PermutedRow> rows;
    for (size_t i = 0; i < block.size(); ++i) rows[i] = {.row = row_indices[block.begin + i]};
    traversal.find_leaves({rows.data(), block.size()}, &leaves[block.begin]);
  });
  if (computes_importances) {
    importances =
        compute_permutation_importances(dataset, tree, splits, traversal, *this, seed, pool);
  }
}

double OutOfBagAccumulator::compute_row_error(const ForestDataset& dataset, size_t row) const {
  const std::span row_sums(&prediction_sums[row * dataset.output_count()], dataset.output_count());
  const double* labels = dataset.get_row_labels(row);
  if (dataset.has_class_labels())
    return static_cast<double>(std::ranges::max_element(row_sums) - row_sums.begin()) != *labels;
  double sum_of_squares = 0;
  for (size_t k = 0; k < row_sums.size(); ++k) {
    const double residual = row_sums[k] / tree_counts[row] - labels[k];
    sum_of_squares += residual * residual;
  }
  return sum_of_squares / static_cast<double>(row_sums.size());
}

void OutOfBagAccumulator::add_tree(const ForestDataset& dataset, const Tree& tree,
                                   const TreeOutOfBagResult& result) {
  GBDT_ASSERT(result.leaves.size() == result.row_indices.size());
  if (row_errors_.empty()) {
    prediction_sums.resize(dataset.row_count() * dataset.output_count());
    tree_counts.resize(dataset.row_count());
    for (size_t row = 0; row < tree_counts.size(); ++row)
      row_errors_.push_back(tree_counts[row] > 0 ? compute_row_error(dataset, row) : 0);
  }
  for (size_t i = 0; i < result.row_indices.size(); ++i) {
    const size_t row = result.row_indices[i];
    tree.add_leaf_values({&result.leaves[i], 1}, &prediction_sums[row * dataset.output_count()], 1);
    ++tree_counts[row];
    row_errors_[row] = compute_row_error(dataset, row);
  }
  double error_sum = 0;
  double weight_sum = 0;
  for (size_t row = 0; row < tree_counts.size(); ++row) {
    error_sum += dataset.label_info().get_weight(row) * row_errors_[row];
    weight_sum += dataset.label_info().get_weight(row) * std::min(tree_counts[row], 1U);
  }
  error_history.push_back(error_sum / weight_sum);
  if (result.row_indices.empty()) return;
  importance_moments.resize(3 * result.importances.size());
  for (size_t column = 0; column < result.importances.size(); ++column) {
    const double importance = result.importances[column];
    importance_moments[3 * column] += 1;
    importance_moments[3 * column + 1] += importance;
    importance_moments[3 * column + 2] += importance * importance;
  }
}

}  // namespace gbdt
