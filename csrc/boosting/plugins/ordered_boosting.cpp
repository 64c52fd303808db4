#include "boosting/plugins/ordered_boosting.hpp"

#include <algorithm>
#include <bit>

#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {

OrderedBoosting::OrderedBoosting(Loss& loss, const ScoreMatrix& scores,
                                 std::vector<double> mean_hessians, uint64_t seed)
    : loss_(loss),
      mean_hessians_(std::move(mean_hessians)),
      row_stages_(loss.label_info().row_count),
      gradients_(row_stages_.size(), scores.output_count()),
      hessians_(row_stages_.size(), scores.output_count()) {
  const size_t row_count = label_info().row_count;
  const size_t output_count = scores.output_count();
  require_memory(24.0 * static_cast<double>((kStageCount + 1) * row_count * output_count),
                 "ordered boosting");
  for (size_t row = 0; row < row_count; ++row) {
    row_stages_[row] = std::bit_width(sample_integer(seed, row, 1 << (kStageCount - 1)));
  }
  for (size_t model_index = 0; model_index <= kStageCount; ++model_index) {
    const bool is_supporting = model_index < kStageCount;
    models_.push_back({.scores = copy_scores(scores, is_supporting ? row_count : 0),
                       .gradients = ScoreMatrix(row_count, output_count),
                       .hessians = ScoreMatrix(row_count, output_count)});
  }
}

std::optional<HostGradients> OrderedBoosting::compute_gradients(DatasetScores& training_scores,
                                                                uint64_t /*round_seed*/,
                                                                ThreadPool& pool) {
  const ScoreMatrix& scores = training_scores.get_host_scores();
  for (size_t model_index = 0; model_index <= kStageCount; ++model_index) {
    SupportingModel& model = models_[model_index];
    const ScoreMatrix& model_scores = model_index < kStageCount ? model.scores : scores;
    loss_.prepare_scores(model_scores, pool);
    pool.parallel_for_blocks(label_info().row_count, [&](IndexRange block) {
      for (size_t k = 0; k < scores.output_count(); ++k) {
        loss_.compute_gradients(model_scores, k, block, model.gradients.data_at(k, block.begin),
                                model.hessians.data_at(k, block.begin));
      }
    });
  }
  pool.parallel_for_blocks(label_info().row_count, [&](IndexRange block) {
    for (size_t k = 0; k < scores.output_count(); ++k) {
      for (size_t row = block.begin; row < block.end; ++row) {
        *gradients_.data_at(k, row) = *models_[row_stages_[row]].gradients.data_at(k, row);
        *hessians_.data_at(k, row) = *models_[row_stages_[row]].hessians.data_at(k, row);
      }
    }
  });
  return HostGradients{&gradients_, &hessians_};
}

void OrderedBoosting::update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) {
  pool.parallel_for(models_.size() * tree.output_count, [&](size_t task_index, size_t) {
    update_model_leaves(task_index % models_.size(), task_index / models_.size(), inputs, tree);
  });
}

void OrderedBoosting::update_model_leaves(size_t model_index, size_t tree_output,
                                          const LeafUpdateInputs& inputs, Tree& tree) {
  const LeafRows& leaves = inputs.rows;
  const size_t output = tree.first_output + tree_output;
  const bool is_supporting = model_index < kStageCount;
  std::array<double, kStageCount> stage_weights{};  // 1 for the stages that this model is fitted on
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    stage_weights[stage] = (model_index == 0 ? stage > 0 : stage < model_index) ? 1 : 0;
  }
  SupportingModel& model = models_[model_index];
  for (size_t leaf = 0; leaf < leaves.leaf_count; ++leaf) {
    // Smoothing prior: a leaf may contain few or none of a supporting model's rows, so its sums
    // include one average row with zero gradient.
    GradientPair<double> sums{0, is_supporting ? mean_hessians_[output] : 0};
    for (size_t shard = 0; shard < leaves.shard_count; ++shard) {
      leaves.for_each_row(leaf, shard, [&](size_t row) {
        const double weight = stage_weights[row_stages_[row]] * label_info().get_weight(row);
        sums += {weight * *model.gradients.data_at(output, row),
                 weight * *model.hessians.data_at(output, row)};
      });
    }
    const double leaf_value = inputs.compute_leaf_value(tree_output, sums);
    if (!is_supporting) {
      tree.values[leaf * tree.output_count + tree_output] = leaf_value;
      continue;
    }
    for (size_t shard = 0; shard < leaves.shard_count; ++shard) {
      leaves.for_each_row(leaf, shard,
                          [&](size_t row) { *model.scores.data_at(output, row) += leaf_value; });
    }
  }
}

}  // namespace gbdt
