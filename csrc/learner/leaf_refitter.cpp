#include "learner/leaf_refitter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boosting/plugins/quantile_leaf_updater.hpp"
#include "loss/base_score.hpp"
#include "loss/score_passes.hpp"
#include "model/rounds.hpp"
#include "runtime/system_resources.hpp"
#include "tree/split_evaluator.hpp"

namespace gbdt {
namespace {

// Each task has its own leaf sums, so their rounding does not depend on the thread count.
constexpr size_t kRefitBlocksPerTask = 8;

}  // namespace

LeafRefitter::LeafRefitter(const Model& model, size_t ensemble_index, const TableView& table,
                           Loss& loss, const BoostingParameters& parameters, ThreadPool& pool)
    : model_(model),
      ensemble_index_(ensemble_index),
      ensemble_(std::get<EnsembleNode>(model.nodes[ensemble_index])),
      table_(table),
      loss_(loss),
      parameters_(parameters),
      pool_(pool),
      engine_cache_(ensemble_, model.column_count(), model.slot_count()),
      engine_(engine_cache_.get_compiled_batch_engine(pool)),
      blocks_(ceil_div(table.row_count, kBlockRows)),
      scores_(allocate_scores(table.row_count, ensemble_.output_count())) {
  if (std::ranges::any_of(ensemble_.trees, &Tree::has_sparse_leaves))
    throw_input_error("refitting leaves requires a gradient boosting model, not a forest");
}

// Evaluates the model with no trees and with `base_scores`, which leaves the offsets and the linear
// terms in `scores_`.
void LeafRefitter::prepare_blocks(std::span<const double> base_scores) {
  const size_t computed_slot_count = model_.slot_count() - model_.column_count();
  require_memory(
      8.0 * static_cast<double>(table_.row_count) * static_cast<double>(computed_slot_count),
      "refitting leaves");
  initialize_scores(scores_, loss_, base_scores, pool_);
  pool_.parallel_for(blocks_.size(), [&](size_t block_index, size_t) {
    const IndexRange rows = IndexRange{0, table_.row_count}.get_chunk(block_index, kBlockRows);
    auto& [slots, inputs] = blocks_[block_index].emplace(
        RowBlock{SlotBuffer(table_, computed_slot_count), engine_.make_inputs()});
    slots.select_block(rows);
    for (size_t i = 0, slot = model_.column_count(); i + 1 < model_.nodes.size(); ++i) {
      if (i != ensemble_index_) evaluate_node(model_.nodes[i], slots, slots.get_values(slot));
      slot += get_output_count(model_.nodes[i]);
    }
    engine_.prepare_inputs(slots, *inputs);
    Block<double> scratch;
    for (size_t k = 0; k < scores_.output_count(); ++k) {
      const double* terms = slots.read_values(model_.link().inputs[k], scratch.data());
      for (size_t i = 0; i < rows.size(); ++i) *scores_.data_at(k, rows.begin + i) += terms[i];
    }
  });
}

// Calls visit(task, rows, leaves) for each block, where `leaves` has the encoded leaf of each row.
template <class Visit>
void LeafRefitter::for_each_leaf_block(size_t tree_index, const Visit& visit) {
  pool_.parallel_for(ceil_div(blocks_.size(), kRefitBlocksPerTask), [&](size_t task, size_t) {
    const IndexRange block_range =
        IndexRange{0, blocks_.size()}.get_chunk(task, kRefitBlocksPerTask);
    Block<ChildIndex> leaves;
    for (size_t block_index = block_range.begin; block_index < block_range.end; ++block_index) {
      RowBlock& block = *blocks_[block_index];
      engine_.find_leaves(tree_index, *block.inputs, leaves.data());
      visit(task, block.slots.block(),
            std::span<const ChildIndex>(leaves.data(), block.slots.row_count()));
    }
  });
}

LeafRefitter::LeafValues LeafRefitter::compute_newton_values(size_t tree_index,
                                                             const TreeConfig& config) {
  struct LeafSum {
    GradientPair<double> derivatives{};
    bool has_rows = false;
  };
  const Tree& tree = ensemble_.trees[tree_index];
  std::vector<std::vector<LeafSum>> task_sums(ceil_div(blocks_.size(), kRefitBlocksPerTask));
  for_each_leaf_block(tree_index,
                      [&](size_t task, IndexRange rows, std::span<const ChildIndex> leaves) {
                        task_sums[task].resize(tree.values.size());
                        Block<double> gradients;
                        Block<double> hessians;
                        for (size_t k = 0; k < tree.output_count; ++k) {
                          loss_.compute_gradients(scores_, tree.first_output + k, rows,
                                                  gradients.data(), hessians.data());
                          loss_.label_info().apply_weights(rows, gradients.data());
                          loss_.label_info().apply_weights(rows, hessians.data());
                          LeafSum* sums = &task_sums[task][k * tree.leaf_count()];
                          for (size_t i = 0; i < leaves.size(); ++i) {
                            LeafSum& sum = sums[decode_leaf(leaves[i])];
                            sum.derivatives += {gradients[i], hessians[i]};
                            sum.has_rows = true;
                          }
                        }
                      });
  const auto min_hessians =
      std::span(config.min_hessians).subspan(tree.first_output, tree.output_count);
  std::vector<QuantizationScale> scales(tree.output_count);
  for (size_t k = 0; k < scales.size(); ++k) scales[k] = {1, min_hessians[k]};
  SplitEvaluator evaluator(config.split);
  evaluator.start_tree(std::move(scales), min_hessians);
  LeafValues values(tree.values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t k = i % tree.output_count;
    LeafSum total;
    for (const std::vector<LeafSum>& sums : task_sums) {
      const LeafSum& sum = sums[k * tree.leaf_count() + i / tree.output_count];
      total.derivatives += sum.derivatives;
      total.has_rows |= sum.has_rows;
    }
    const double max_step = loss_.get_max_delta_step(tree.first_output + k);
    if (total.has_rows)
      values[i] =
          std::clamp(config.compute_leaf_value(evaluator.compute_leaf_value(k, total.derivatives)),
                     -max_step, max_step);
  }
  return values;
}

LeafRefitter::LeafValues LeafRefitter::compute_quantile_values(size_t tree_index,
                                                               const TreeConfig& config) {
  const Tree& tree = ensemble_.trees[tree_index];
  const LabelInfo& label_info = loss_.label_info();
  // By task, then by leaf and output.
  std::vector<std::vector<std::vector<WeightedValue>>> task_residuals(
      ceil_div(blocks_.size(), kRefitBlocksPerTask));
  for_each_leaf_block(
      tree_index, [&](size_t task, IndexRange rows, std::span<const ChildIndex> leaves) {
        task_residuals[task].resize(tree.values.size());
        Block<double> labels;
        for (size_t k = 0; k < tree.output_count; ++k) {
          label_info.get_labels(tree.first_output + k).read(rows, labels.data());
          const double* scores = scores_.data_at(tree.first_output + k, rows.begin);
          for (size_t i = 0; i < leaves.size(); ++i) {
            task_residuals[task][decode_leaf(leaves[i]) * tree.output_count + k].push_back(
                {labels[i] - scores[i], label_info.get_weight(rows.begin + i)});
          }
        }
      });
  LeafValues values(tree.values.size());
  pool_.parallel_for(values.size(), [&](size_t i, size_t) {
    std::vector<WeightedValue> residuals;
    for (const auto& by_value : task_residuals)
      residuals.insert(residuals.end(), by_value[i].begin(), by_value[i].end());
    const std::optional<Loss::LeafQuantile> quantile =
        loss_.get_leaf_quantile(tree.first_output + i % tree.output_count);
    if (quantile && !residuals.empty())
      values[i] = config.compute_leaf_value(estimate_location(residuals, *quantile));
  });
  return values;
}

// `tree` has the splits of the ensemble's tree `tree_index`.
void LeafRefitter::add_tree_to_scores(size_t tree_index, Tree tree) {
  for (double& value : tree.values) value /= ensemble_.divisor;
  for_each_leaf_block(tree_index, [&](size_t, IndexRange rows, std::span<const ChildIndex> leaves) {
    tree.add_leaf_values(leaves, scores_.data_at(0, rows.begin), scores_.stride());
  });
}

EnsembleNode LeafRefitter::refit_ensemble(double decay) {
  const auto blend = [decay](double old_value, double new_value) {
    return decay * old_value + (1 - decay) * new_value;
  };
  EnsembleNode ensemble = ensemble_;
  const BaseScore base_score = fit_base_score(loss_, nullptr, scores_, pool_);
  std::vector<double> base_scores(ensemble.output_count());
  for (size_t k = 0; k < base_scores.size(); ++k) {
    ensemble.base_scores[k] =
        blend(ensemble.base_scores[k], base_score.scores[k] * ensemble.divisor);
    base_scores[k] = ensemble.base_scores[k] / ensemble.divisor;
  }
  prepare_blocks(base_scores);
  TreeConfig config = make_tree_config(parameters_, table_.row_count, base_score);
  const size_t round_count = std::max<size_t>(get_round_count(model_).value_or(1), 1);
  const size_t trees_per_round = ceil_div(ensemble.trees.size(), round_count);
  for (size_t round = 0; round * trees_per_round < ensemble.trees.size(); ++round) {
    const IndexRange tree_range =
        IndexRange{0, ensemble.trees.size()}.get_chunk(round, trees_per_round);
    config.learning_rate = parameters_.get_round_learning_rate(round);
    loss_.prepare_scores(scores_, pool_);
    for (size_t tree_index = tree_range.begin; tree_index < tree_range.end; ++tree_index) {
      const LeafValues new_values = loss_.get_leaf_quantile(0)
                                        ? compute_quantile_values(tree_index, config)
                                        : compute_newton_values(tree_index, config);
      // The trees of a round that add to one output share its step, and the model divides their
      // sum.
      const double value_factor =
          ensemble.divisor * static_cast<double>(ensemble.output_count()) /
          static_cast<double>(trees_per_round * ensemble.trees[tree_index].output_count);
      std::vector<double>& values = ensemble.trees[tree_index].values;
      for (size_t i = 0; i < values.size(); ++i) {
        if (const std::optional<double>& value = new_values[i])
          values[i] = blend(values[i], value_factor * *value);
        if (!std::isfinite(values[i]))
          throw_input_error("a refitted leaf value is ", values[i],
                            ": lower learning_rate or raise l2_regularization");
      }
    }
    for (size_t tree_index = tree_range.begin; tree_index < tree_range.end; ++tree_index)
      add_tree_to_scores(tree_index, ensemble.trees[tree_index]);
  }
  return ensemble;
}

}  // namespace gbdt
