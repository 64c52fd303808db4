#include "boosting/plugins/gradient_sketch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boosting/plugins/gradient_sketch_kernels.hpp"
#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// The streams from 0 up seed the trees of a round.
constexpr uint64_t kSketchStream = ~uint64_t{0};
// Sums are padded to a multiple of this many classes, because the kernel adds full vectors.
constexpr size_t kMaxVectorClasses = 8;

// The signs within an output alternate, because the gradients of all classes sum to 0.
std::vector<SketchEntry> sample_sketch_entries(uint64_t seed, size_t class_count,
                                               size_t sketch_size) {
  std::vector<SketchEntry> entries;
  entries.reserve(class_count);
  for (const size_t position : sample_permutation(seed, class_count)) {
    entries.push_back(
        {.output = position % sketch_size, .sign = position / sketch_size % 2 == 0 ? 1.0 : -1.0});
  }
  return entries;
}

// Returns a power of two whose product with the sum of the sampled rows' weights is below 2^51. The
// covers of `tree` underestimate that sum by less than 1 for each row.
double choose_fixed_point_factor(const Tree& tree, const LabelInfo& label_info) {
  const double max_sum =
      std::accumulate(tree.covers.begin(), tree.covers.end(), label_info.total_row_count());
  return std::ldexp(1.0, 50 - std::ilogb(max_sum));
}

}  // namespace

GradientSketch::GradientSketch(const SoftmaxLoss& loss, const TreeConfig& config,
                               const BaseScore& base_score)
    : loss_(loss),
      config_(config),
      min_hessians_(compute_min_hessians(base_score)),
      class_evaluator_(config.split),
      row_classes_(label_info().row_count),
      gradients_(label_info().row_count, config.output_count),
      hessians_(label_info().row_count, config.output_count) {
  const size_t probability_count = label_info().row_count * class_count();
  require_memory(static_cast<double>(probability_count) * sizeof(float), "the gradient sketch");
  probabilities_ = AlignedBuffer<float>(probability_count);
  for_each_block({0, label_info().row_count}, [&](IndexRange block) {
    Block<double> labels;
    label_info().labels[0].read(block, labels.data());
    for (size_t i = 0; i < block.size(); ++i) {
      row_classes_[block.begin + i] = static_cast<uint32_t>(labels[i]);
    }
  });
}

std::optional<HostGradients> GradientSketch::compute_gradients(DatasetScores& training_scores,
                                                               uint64_t round_seed,
                                                               ThreadPool& pool) {
  const std::vector<SketchEntry> entries = sample_sketch_entries(
      derive_seed(round_seed, kSketchStream), class_count(), config_.output_count);
  const SketchRows rows{.scores = training_scores.get_host_scores(),
                        .entries = entries,
                        .hessian_factor = loss_.get_hessian_factor(),
                        .row_classes = row_classes_.data(),
                        .probabilities = probabilities_.data(),
                        .gradients = gradients_,
                        .hessians = hessians_};
  const IndexRange all_rows{0, label_info().row_count};
  pool.parallel_for(ceil_div(all_rows.size(), kBlockRows), [&](size_t block_index, size_t) {
    get_kernels<GradientSketchKernels>().sketch_block(rows,
                                                      all_rows.get_chunk(block_index, kBlockRows));
  });
  return HostGradients{&gradients_, &hessians_};
}

// The sums are integers, so they do not depend on the shards or the workers.
std::vector<int64_t> GradientSketch::sum_leaves(const LeafRows& rows, double fixed_point_factor,
                                                ThreadPool& pool) const {
  const size_t stride = round_up(class_count(), kMaxVectorClasses);
  std::vector<int64_t> sums(2 * stride * rows.leaf_count);
  pool.parallel_for(rows.leaf_count, [&](size_t leaf, size_t) {
    int64_t* gradient_sums = &sums[2 * stride * leaf];
    for (size_t shard = 0; shard < rows.shard_count; ++shard) {
      get_kernels<GradientSketchKernels>().sum_probabilities(
          rows, leaf, shard, probabilities_.data(), class_count(), fixed_point_factor,
          gradient_sums, gradient_sums + stride);
      rows.for_each_row(leaf, shard, [&](size_t row) {
        gradient_sums[row_classes_[row]] -=
            static_cast<int64_t>(fixed_point_factor * rows.get_weight(row));
      });
    }
  });
  label_info().row_distribution.allreduce_sum(std::span(sums));
  return sums;
}

void GradientSketch::update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) {
  const size_t leaf_count = inputs.rows.leaf_count;
  const double fixed_point_factor = choose_fixed_point_factor(tree, label_info());
  const std::vector<int64_t> sums = sum_leaves(inputs.rows, fixed_point_factor, pool);
  const size_t stride = round_up(class_count(), kMaxVectorClasses);
  const QuantizationScale scale{.gradient = 1 / fixed_point_factor,
                                .hessian = loss_.get_hessian_factor() / fixed_point_factor};
  class_evaluator_.start_tree(std::vector(class_count(), scale), min_hessians_);
  tree.output_count = class_count();
  tree.values.resize(leaf_count * class_count());
  for (size_t k = 0; k < class_count(); ++k) {
    const double max_delta_step = loss_.get_max_delta_step(k);
    for (size_t leaf = 0; leaf < leaf_count; ++leaf) {
      const int64_t* class_sums = &sums[2 * stride * leaf + k];
      const double newton_step = class_evaluator_.compute_leaf_value(
          k, {scale.gradient * static_cast<double>(class_sums[0]),
              scale.hessian * static_cast<double>(class_sums[stride])});
      tree.values[leaf * class_count() + k] =
          std::clamp(config_.compute_leaf_value(newton_step), -max_delta_step, max_delta_step);
    }
  }
}

}  // namespace gbdt
