#include "boosting/plugins/quantile_leaf_updater.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/assert.hpp"

namespace gbdt {

double estimate_location(std::span<WeightedValue> residuals, Loss::LeafQuantile leaf_quantile) {
  const double delta = leaf_quantile.huber_delta;
  if (delta == 0) return compute_weighted_quantile(residuals, leaf_quantile.quantile);
  // The quantile only initializes the Newton step, so that of a sample is sufficient.
  std::array<WeightedValue, 255> sample;
  const size_t sample_size = std::min(sample.size(), residuals.size());
  for (size_t i = 0; i < sample_size; ++i)
    sample[i] = residuals[i * residuals.size() / sample_size];
  const double quantile =
      compute_weighted_quantile({sample.data(), sample_size}, leaf_quantile.quantile);
  double clipped_residual_sum = 0;
  double total_weight = 0;
  double inlier_weight = 0;
  for (const auto [value, weight] : residuals) {
    clipped_residual_sum += weight * std::min(std::max(value - quantile, -delta), delta);
    total_weight += weight;
    inlier_weight += weight * static_cast<int>(std::abs(value - quantile) < delta);
  }
  return total_weight > 0
             ? quantile + clipped_residual_sum / std::max(inlier_weight, total_weight / 4)
             : quantile;
}

QuantileLeafUpdater::QuantileLeafUpdater(const Loss& loss, const TreeConfig& config)
    : loss_(loss),
      config_(config),
      labels_(loss.label_info().row_count, loss.label_info().labels.size()) {
  for (size_t k = 0; k < loss.traits().output_count; ++k) {
    if (const auto leaf_quantile = loss.get_leaf_quantile(k)) {
      leaf_quantiles_.push_back(*leaf_quantile);
    }
  }
  for (size_t k = 0; k < labels_.output_count(); ++k) {
    loss.label_info().labels[k].read({0, loss.label_info().row_count}, labels_.data_at(k, 0));
  }
}

void QuantileLeafUpdater::update_leaves(const LeafUpdateInputs& inputs, Tree& tree,
                                        ThreadPool& pool) {
  const LeafRows& leaves = inputs.rows;
  const size_t shard_count = leaves.shard_count;
  const size_t leaf_count = leaves.leaf_count;
  GBDT_ASSERT(leaves.segments.size() == leaf_count * shard_count);
  GBDT_ASSERT(tree.first_output + tree.output_count <= leaf_quantiles_.size());
  std::vector<size_t> offsets{0};  // into `residuals`: by leaf, then shard
  for (const LeafRows::Segment& segment : leaves.segments) {
    offsets.push_back(offsets.back() + segment.offsets.size());
  }
  std::unique_lock lock(mutex_);
  if (free_list_.empty()) free_list_.emplace_back(loss_.label_info().row_count);
  AlignedBuffer<WeightedValue> residuals = std::move(free_list_.back());
  free_list_.pop_back();
  lock.unlock();
  for (size_t k = 0; k < tree.output_count; ++k) {
    const size_t output = tree.first_output + k;
    const double* labels = labels_.data_at(output % labels_.output_count(), 0);
    const double* scores = inputs.scores.data_at(output, 0);
    pool.parallel_for(shard_count, [&](size_t shard, size_t) {
      for (size_t leaf = 0; leaf < leaf_count; ++leaf) {
        WeightedValue* out = &residuals[offsets[leaf * shard_count + shard]];
        leaves.for_each_row(leaf, shard, [&](size_t row) {
          *out++ = {labels[row] - scores[row], leaves.get_weight(row)};
        });
      }
    });
    pool.parallel_for(leaf_count, [&](size_t leaf, size_t) {
      const std::span leaf_residuals(&residuals[offsets[leaf * shard_count]],
                                     &residuals[offsets[(leaf + 1) * shard_count]]);
      if (leaf_residuals.empty()) return;
      tree.values[leaf * tree.output_count + k] =
          config_.compute_leaf_value(estimate_location(leaf_residuals, leaf_quantiles_[output]));
    });
  }
  lock.lock();
  free_list_.push_back(std::move(residuals));
}

}  // namespace gbdt
