#include "loss/label_clip.hpp"

#include <algorithm>
#include <cmath>

#include "predict/slot_buffer.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

// One row may contribute at most 1 / 40 of the sum of squares, which is 7 standard deviations among
// 2,000 rows. If there are few rows or the target is mostly constant, the limit is instead the
// contribution of 16 average rows.
constexpr double kMaxDominanceRowCount = 40;
constexpr double kMinRowsPerOutlier = 16;

struct SquareSums {
  ExactSum uncapped_square_sum;
  size_t capped_count = 0;
  double max_value = 0;

  SquareSums& operator+=(const SquareSums& other) {
    uncapped_square_sum += other.uncapped_square_sum;
    capped_count += other.capped_count;
    max_value = std::max(max_value, other.max_value);
    return *this;
  }
};

SquareSums sum_squares(const LabelInfo& label_info, double cap, const BlockFunction& compute_values,
                       ThreadPool& pool) {
  return label_info.row_distribution.allreduce(
      pool.parallel_sum_blocks(label_info.row_count, [&](IndexRange block) {
        Block<double> values;
        compute_values(block, values.data());
        SquareSums sums;
        for (size_t i = 0; i < block.size(); ++i) {
          sums.max_value = std::max(sums.max_value, values[i]);
          sums.capped_count += values[i] >= cap ? 1 : 0;
          values[i] = values[i] >= cap ? 0 : values[i] * values[i];
        }
        sums.uncapped_square_sum = ExactSum(values.data(), block.size());
        return sums;
      }));
}

// Each row's weight relative to the geometric mean, capped at 1.
class RelativeWeights {
 public:
  RelativeWeights(const LabelInfo& label_info, ThreadPool& pool) : label_info_(label_info) {
    if (!label_info.is_weighted) return;
    const ExactSum log_sum = pool.parallel_sum_blocks(label_info.row_count, [&](IndexRange block) {
      Block<double> values{};
      std::copy_n(&label_info.weights[block.begin], block.size(), values.data());
      get_kernels<MathKernels>().log(values.data(), block.size());
      return ExactSum(values.data(), block.size());
    });
    geometric_mean_weight_ = portable_exp(label_info.row_distribution.allreduce(log_sum).value() /
                                          label_info.total_row_count());
  }

  double operator[](size_t row) const {
    return std::min(label_info_.get_weight(row) / geometric_mean_weight_, 1.0);
  }

 private:
  const LabelInfo& label_info_;
  double geometric_mean_weight_ = 1;
};

void read_clipped_labels(const Column& labels, const LabelClip& clip,
                         const RelativeWeights& weights, IndexRange block, double* out) {
  labels.read(block, out);
  for (size_t i = 0; i < block.size(); ++i) {
    const double limit = clip.max_distance / weights[block.begin + i];
    out[i] =
        std::clamp(out[i], clip.center - limit, clip.center + limit) * clip.factor + clip.shift;
  }
}

}  // namespace

double find_dominance_cap(const LabelInfo& label_info, double min_row_count,
                          const BlockFunction& compute_values, ThreadPool& pool) {
  const SquareSums uncapped_sums = sum_squares(label_info, HUGE_VAL, compute_values, pool);
  if (uncapped_sums.max_value * uncapped_sums.max_value * min_row_count <=
      uncapped_sums.uncapped_square_sum.value())
    return HUGE_VAL;
  // Each iteration solves for the cap, assuming that the set of capped values does not grow.
  double cap = uncapped_sums.max_value;
  for (size_t capped_count = 0;;) {
    const SquareSums sums = sum_squares(label_info, cap, compute_values, pool);
    if (sums.capped_count <= capped_count) return cap;
    capped_count = sums.capped_count;
    const double remaining_count = min_row_count - static_cast<double>(capped_count);
    if (remaining_count <= 0 || sums.uncapped_square_sum.value() == 0) return HUGE_VAL;
    cap = std::sqrt(sums.uncapped_square_sum.value() / remaining_count);
  }
}

LabelClip find_label_clip(const LabelInfo& label_info, size_t label_index, ThreadPool& pool) {
  const Column& labels = label_info.labels[label_index];
  std::vector<double> sample = read_table_column(
      allgather_row_sample({label_info.row_count, {labels}}, label_info.row_distribution, 4096), 0);
  std::ranges::sort(sample);
  LabelClip clip{.center = sample[sample.size() / 2]};
  const RelativeWeights weights(label_info, pool);
  const BlockFunction compute_distances = [&](IndexRange block, double* out) {
    labels.read(block, out);
    for (size_t i = 0; i < block.size(); ++i)
      out[i] = std::abs(out[i] - clip.center) * weights[block.begin + i];
  };
  const auto nonzero_count = static_cast<double>(
      sum_squares(label_info, std::numeric_limits<double>::min(), compute_distances, pool)
          .capped_count);
  const double min_row_count =
      std::clamp(nonzero_count / kMinRowsPerOutlier, 2.0, kMaxDominanceRowCount);
  clip.max_distance = find_dominance_cap(label_info, min_row_count, compute_distances, pool);
  return clip;
}

void restore_mean(LabelClip& clip, const LabelInfo& label_info, size_t label_index,
                  bool is_multiplicative, ThreadPool& pool) {
  const Column& labels = label_info.labels[label_index];
  const RelativeWeights weights(label_info, pool);
  const double mean = label_info.compute_weighted_mean(
      pool, [&](IndexRange block, double* out) { labels.read(block, out); });
  const double clipped_mean =
      label_info.compute_weighted_mean(pool, [&](IndexRange block, double* out) {
        read_clipped_labels(labels, clip, weights, block, out);
      });
  if (is_multiplicative) {
    clip.factor = mean / clipped_mean;
  } else {
    clip.shift = mean - clipped_mean;
  }
}

LabelInfo clip_labels(const LabelInfo& label_info, std::span<const LabelClip> clips,
                      ThreadPool& pool) {
  LabelInfo clipped;
  clipped.row_count = label_info.row_count;
  clipped.row_distribution = label_info.row_distribution;
  clipped.labels = label_info.labels;
  clipped.class_count = label_info.class_count;
  clipped.is_weighted = label_info.is_weighted;
  clipped.offsets = label_info.offsets;
  clipped.owners = label_info.owners;
  if (!label_info.weights.empty()) clipped.weights = AlignedBuffer<double>(label_info.row_count);
  std::ranges::copy(label_info.weights.span(), clipped.weights.data());
  const RelativeWeights weights(label_info, pool);
  for (size_t k = 0; k < clips.size(); ++k) {
    double* values = keep_alive(clipped.owners, AlignedBuffer<double>(label_info.row_count)).data();
    pool.parallel_for_blocks(label_info.row_count, [&](IndexRange block) {
      read_clipped_labels(label_info.labels[k], clips[k], weights, block, values + block.begin);
    });
    clipped.labels[k] = Column::from_values(values);
  }
  return clipped;
}

}  // namespace gbdt
