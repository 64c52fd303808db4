#include "boosting/linear_leaf_fitter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "features/linear_design.hpp"
#include "predict/slot_buffer.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// The cost of a row is quadratic in the number of inputs. A deeper leaf uses its nearest splits.
constexpr size_t kMaxLeafInputCount = 5;
// The slopes' penalty, in rows with the mean hessian. The inputs have a variance of 1.
constexpr double kSlopePriorRowCount = 20;
constexpr size_t kStandardizerRowCount = 16'384;
// Sums are added in chunks of this size, in order, so they do not depend on the thread count.
constexpr size_t kMomentChunkRowCount = 16'384;

// The standardized values of a leaf's inputs, by row.
using LeafInputs = std::vector<const float*>;

// The weighted sums of one leaf's rows, from which its slopes are computed.
struct LeafMoments {
  using Sums = std::array<double, kMaxLeafInputCount>;

  double gradient = 0;
  double hessian = 0;
  Sums gradient_inputs{};
  Sums hessian_inputs{};
  std::array<Sums, kMaxLeafInputCount> hessian_products{};  // the lower triangle

  void add_row(const LeafInputs& inputs, size_t row, double row_gradient, double row_hessian) {
    gradient += row_gradient;
    hessian += row_hessian;
    Sums values{};
    for (size_t i = 0; i < inputs.size(); ++i) values[i] = inputs[i][row];
    // Fixed bounds are faster than a branch that depends on the leaf.
    for (size_t i = 0; i < kMaxLeafInputCount; ++i) {
      gradient_inputs[i] += row_gradient * values[i];
      hessian_inputs[i] += row_hessian * values[i];
      for (size_t j = 0; j <= i; ++j) hessian_products[i][j] += row_hessian * values[i] * values[j];
    }
  }

  void add_moments(const LeafMoments& other) {
    gradient += other.gradient;
    hessian += other.hessian;
    for (size_t i = 0; i < kMaxLeafInputCount; ++i) {
      gradient_inputs[i] += other.gradient_inputs[i];
      hessian_inputs[i] += other.hessian_inputs[i];
      for (size_t j = 0; j <= i; ++j) hessian_products[i][j] += other.hessian_products[i][j];
    }
  }

  double compute_mean(size_t input_index) const { return hessian_inputs[input_index] / hessian; }

  // Returns the Newton step of the slopes of the first `input_count` inputs, centered at their
  // means.
  std::vector<double> solve_slopes(size_t input_count, double penalty) const {
    std::vector<std::vector<double>> covariances(input_count);
    std::vector<double> slopes;
    for (size_t i = 0; i < input_count; ++i) {
      slopes.push_back(gradient * compute_mean(i) - gradient_inputs[i]);
      for (size_t j = 0; j <= i; ++j)
        covariances[i].push_back(hessian_products[i][j] - hessian_inputs[j] * compute_mean(i));
    }
    solve_ridge_system(std::move(covariances), penalty, slopes);
    return slopes;
  }
};

std::vector<LeafInputs> get_leaf_inputs(std::span<const LeafFunction> functions,
                                        const std::map<ColumnIndex, AlignedBuffer<float>>& inputs) {
  std::vector<LeafInputs> leaf_inputs(functions.size());
  for (size_t leaf = 0; leaf < functions.size(); ++leaf) {
    for (const ColumnIndex column : functions[leaf].columns)
      leaf_inputs[leaf].push_back(inputs.at(column).data());
  }
  return leaf_inputs;
}

// Returns the largest magnitude of the output of a result of make_standardizing_node().
double get_max_magnitude(const LinearNode& node) {
  return node.weights[0] *
         std::max(node.upper_bounds[0] - node.centers[0], node.centers[0] - node.lower_bounds[0]);
}

}  // namespace

LinearLeafFitter::LinearLeafFitter(const Schema& schema, Loss& loss, const BaseScore& base_score,
                                   double l2_regularization, ThreadPool& pool)
    : schema_(schema),
      loss_(loss),
      pool_(pool),
      gradients_(allocate_scores(loss.label_info().row_count, loss.traits().output_count)),
      hessians_(allocate_scores(loss.label_info().row_count, loss.traits().output_count)) {
  if (loss.get_leaf_quantile(0)) {
    throw_input_error(ErrorArgument{"linear_leaves"},
                      " cannot be used with absolute, Huber or quantile losses, whose leaf values "
                      "are not Newton steps");
  }
  for (const double mean_hessian : base_score.mean_hessians) {
    penalties_.push_back(l2_regularization +
                         kSlopePriorRowCount * mean_hessian * base_score.median_weight);
  }
}

void LinearLeafFitter::add_dataset(const BinnedMatrix& matrix, const TableView& raw_table,
                                   DatasetScores& scores) {
  if (raw_table.column_count() < schema_.columns.size())
    throw_input_error(ErrorArgument{"linear_leaves"}, " needs the unbinned values of every table");
  datasets_.push_back(
      {.matrix = matrix,
       .raw_table = raw_table,
       .scores = &scores,
       .row_leaves = AlignedBuffer<uint32_t>(matrix.row_count()),
       .score_changes = AlignedBuffer<double>(penalties_.size() * matrix.row_count())});
}

HostGradients LinearLeafFitter::compute_gradients() {
  const ScoreMatrix& scores = datasets_.front().scores->get_host_scores();
  loss_.prepare_scores(scores, pool_);
  pool_.parallel_for_blocks(loss_.label_info().row_count, [&](IndexRange block) {
    for (size_t k = 0; k < penalties_.size(); ++k) {
      loss_.compute_gradients(scores, k, block, gradients_.data_at(k, block.begin),
                              hessians_.data_at(k, block.begin));
    }
  });
  return {.gradients = &gradients_, .hessians = &hessians_};
}

void LinearLeafFitter::fit_slopes(std::span<const FittedTree> trees, double learning_rate) {
  for (const FittedTree& fitted_tree : trees) {
    std::vector<LeafFunction>& functions =
        leaves_.tree_functions.emplace_back(select_leaf_columns(fitted_tree.tree));
    for (const LeafFunction& function : functions) {
      for (const ColumnIndex column : function.columns) load_input(column);
    }
    for (Dataset& dataset : datasets_) assign_leaves(fitted_tree, dataset);
    const size_t output = fitted_tree.tree.first_output;
    fit_functions(output, learning_rate, functions);
    for (Dataset& dataset : datasets_) evaluate_functions(output, functions, dataset);
  }
  for (Dataset& dataset : datasets_) {
    TableView changes{dataset.matrix.row_count(), {}};
    for (size_t k = 0; k < penalties_.size(); ++k)
      changes.columns.push_back(Column::from_values(&dataset.score_changes[k * changes.row_count]));
    dataset.scores->add_columns(changes, pool_);
  }
}

// Returns a function without slopes for each leaf.
std::vector<LeafFunction> LinearLeafFitter::select_leaf_columns(const Tree& tree) const {
  std::vector<LeafFunction> functions(tree.leaf_count());
  std::vector<std::vector<ColumnIndex>> path_columns(tree.splits.size());  // the nearest last
  for (size_t index = 0; index < tree.splits.size(); ++index) {
    const Tree::Split& split = tree.splits[index];
    std::vector<ColumnIndex> columns = std::move(path_columns[index]);
    if (split.slot < schema_.columns.size() && !schema_.is_categorical(split.slot) &&
        !schema_.is_text(split.slot)) {
      std::erase(columns, split.slot);
      columns.push_back(split.slot);
      if (columns.size() > kMaxLeafInputCount) columns.erase(columns.begin());
    }
    for (const ChildIndex child : {split.left, split.right})
      (is_leaf(child) ? functions[decode_leaf(child)].columns : path_columns[child]) = columns;
  }
  return functions;
}

void LinearLeafFitter::load_input(ColumnIndex column) {
  if (leaves_.standardizers.contains(column)) return;
  const LabelInfo& label_info = loss_.label_info();
  const RowSubset sample_rows = label_info.row_distribution.sample_rows(kStandardizerRowCount);
  const TableView sample = datasets_.front().raw_table.select_rows(sample_rows);
  std::vector<double> weights(sample.row_count);
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = label_info.get_weight(sample_rows ? (*sample_rows)[i] : i);
  const LinearNode& node = leaves_.standardizers[column] =
      make_standardizing_node(column, read_table_column(sample, column), weights);
  for (Dataset& dataset : datasets_) {
    require_memory(static_cast<double>(sizeof(float) * dataset.raw_table.row_count),
                   "storing the inputs of linear leaves");
    AlignedBuffer<float>& inputs = dataset.inputs[column] =
        AlignedBuffer<float>(dataset.raw_table.row_count);
    std::ranges::transform(
        read_table_column(dataset.raw_table, column), inputs.data(), [&](double value) {
          return static_cast<float>(node.weights[0] * node.compute_term(0, value));
        });
  }
}

// Traverses the tree on the bins, because the training rows' target encodings exist only as bins.
void LinearLeafFitter::assign_leaves(const FittedTree& fitted_tree, Dataset& dataset) {
  const Tree& tree = fitted_tree.tree;
  pool_.parallel_for(ceil_div(dataset.matrix.row_count(), kMomentChunkRowCount), [&](size_t chunk,
                                                                                     size_t) {
    AlignedBuffer<BinIndex> scratch(tree.splits.size() * kBlockRows);
    std::vector<const BinIndex*> split_bins(tree.splits.size());
    const IndexRange rows =
        IndexRange{0, dataset.matrix.row_count()}.get_chunk(chunk, kMomentChunkRowCount);
    for_each_block(rows, [&](IndexRange block) {
      for (size_t index = 0; index < split_bins.size(); ++index) {
        split_bins[index] = dataset.matrix.read_bins(fitted_tree.splits[index].feature, block,
                                                     &scratch[index * kBlockRows]);
      }
      // All rows descend one level at a time, so that their loads overlap.
      Block<ChildIndex> nodes;
      Block<uint32_t> active_rows;
      std::fill_n(nodes.begin(), block.size(), tree.root());
      std::iota(active_rows.begin(), active_rows.begin() + block.size(), 0);
      for (size_t active_count = tree.splits.empty() ? 0 : block.size(); active_count > 0;) {
        for (const uint32_t row : std::span(active_rows).first(std::exchange(active_count, 0))) {
          const ChildIndex index = nodes[row];
          const std::array children{tree.splits[index].right, tree.splits[index].left};
          const bool goes_left =
              fitted_tree.splits[index].condition.goes_left(split_bins[index][row]);
          nodes[row] = children[size_t{goes_left}];
          active_rows[active_count] = row;
          active_count += size_t{!is_leaf(nodes[row])};
        }
      }
      for (size_t row = 0; row < block.size(); ++row)
        dataset.row_leaves[block.begin + row] = decode_leaf(nodes[row]);
    });
  });
}

void LinearLeafFitter::fit_functions(size_t output, double learning_rate,
                                     std::span<LeafFunction> functions) {
  const Dataset& training = datasets_.front();
  const LabelInfo& label_info = loss_.label_info();
  const std::vector<LeafInputs> inputs = get_leaf_inputs(functions, training.inputs);
  const size_t chunk_row_count = std::max(kMomentChunkRowCount, 64 * functions.size());
  std::vector chunk_moments(ceil_div(label_info.row_count, chunk_row_count),
                            std::vector<LeafMoments>(functions.size()));
  pool_.parallel_for(chunk_moments.size(), [&](size_t chunk, size_t) {
    const IndexRange rows = IndexRange{0, label_info.row_count}.get_chunk(chunk, chunk_row_count);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const uint32_t leaf = training.row_leaves[row];
      const double weight = label_info.get_weight(row);
      chunk_moments[chunk][leaf].add_row(inputs[leaf], row,
                                         weight * *gradients_.data_at(output, row),
                                         weight * *hessians_.data_at(output, row));
    }
  });
  for (size_t leaf = 0; leaf < functions.size(); ++leaf) {
    LeafMoments moments;
    for (const std::vector<LeafMoments>& chunk : chunk_moments) moments.add_moments(chunk[leaf]);
    LeafFunction& function = functions[leaf];
    function.slopes = moments.solve_slopes(function.columns.size(), penalties_[output]);
    double max_step = 0;
    for (size_t i = 0; i < function.slopes.size(); ++i) {
      max_step += std::abs(function.slopes[i]) *
                  (get_max_magnitude(leaves_.standardizers.at(function.columns[i])) +
                   std::abs(moments.compute_mean(i)));
    }
    if (!(max_step > 0 && std::isfinite(max_step))) {  // no input, no gradient or no hessian
      function = {};
      continue;
    }
    const double scale = std::min(learning_rate, loss_.get_max_delta_step(output) / max_step);
    for (size_t i = 0; i < function.slopes.size(); ++i) {
      function.slopes[i] *= scale;
      function.intercept -= function.slopes[i] * moments.compute_mean(i);
    }
  }
}

void LinearLeafFitter::evaluate_functions(size_t output, std::span<const LeafFunction> functions,
                                          Dataset& dataset) {
  const std::vector<LeafInputs> inputs = get_leaf_inputs(functions, dataset.inputs);
  double* changes = &dataset.score_changes[output * dataset.matrix.row_count()];
  pool_.parallel_for_blocks(dataset.matrix.row_count(), [&](IndexRange block) {
    for (size_t row = block.begin; row < block.end; ++row) {
      const uint32_t leaf = dataset.row_leaves[row];
      double change = functions[leaf].intercept;
      for (size_t i = 0; i < inputs[leaf].size(); ++i)
        change += functions[leaf].slopes[i] * inputs[leaf][i][row];
      changes[row] = change;
    }
  });
}

}  // namespace gbdt
