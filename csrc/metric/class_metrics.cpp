#include "metric/class_metrics.hpp"

#include <algorithm>

#include "metric/threshold_curve.hpp"

namespace gbdt {
namespace {

// Writes the first class with the highest probability for each row of `block`.
void predict_classes(const ScoreMatrix& predictions, IndexRange block, double* classes) {
  Block<double> max_probabilities;
  std::copy_n(predictions.data_at(0, block.begin), block.size(), max_probabilities.begin());
  std::fill_n(classes, block.size(), 0);
  for (size_t k = 1; k < predictions.output_count(); ++k) {
    const double* probabilities = predictions.data_at(k, block.begin);
    for (size_t i = 0; i < block.size(); ++i) {
      classes[i] = probabilities[i] > max_probabilities[i] ? static_cast<double>(k) : classes[i];
      max_probabilities[i] = std::max(max_probabilities[i], probabilities[i]);
    }
  }
}

double compute_class_auc(ThresholdCurve& curve) {
  const double area = curve.sum_steps([](ClassWeights above, ClassWeights tied) {
    return tied.negative * (above.positive + tied.positive / 2);
  });
  return area / (curve.total().positive * curve.total().negative);
}

}  // namespace

double compute_accuracy(const LabelInfo& label_info, const ScoreMatrix& predictions,
                        ThreadPool& pool) {
  return label_info.compute_weighted_mean(pool, [&](IndexRange block, double* out) {
    Block<double> classes;
    predict_classes(predictions, block, classes.data());
    label_info.labels[0].read(block, out);
    for (size_t i = 0; i < block.size(); ++i) out[i] = classes[i] == out[i] ? 1 : 0;
  });
}

double compute_f1(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  // Sums in fixed point are independent of their order. The weights have mean 1.
  constexpr double kWeightUnits = 0x1p28;
  const size_t class_count = predictions.output_count();
  // For each class: the weight of its false positives and false negatives, and twice that of its
  // true positives.
  std::vector<std::vector<uint64_t>> worker_sums(pool.size(),
                                                 std::vector<uint64_t>(2 * class_count));
  constexpr size_t kTaskRowCount = 8 * kBlockRows;
  pool.parallel_for(ceil_div(label_info.row_count, kTaskRowCount), [&](size_t task, size_t worker) {
    std::vector<uint64_t> task_sums(2 * class_count);
    for_each_block(
        IndexRange{0, label_info.row_count}.get_chunk(task, kTaskRowCount), [&](IndexRange block) {
          Block<double> classes;
          Block<double> labels;
          predict_classes(predictions, block, classes.data());
          label_info.labels[0].read(block, labels.data());
          for (size_t i = 0; i < block.size(); ++i) {
            const auto weight =
                static_cast<int64_t>(label_info.get_weight(block.begin + i) * kWeightUnits);
            const int is_correct = classes[i] == labels[i] ? 1 : 0;
            task_sums[2 * static_cast<int>(classes[i]) + is_correct] += weight;
            task_sums[2 * static_cast<int>(labels[i]) + is_correct] += weight;
          }
        });
    std::ranges::transform(worker_sums[worker], task_sums, worker_sums[worker].begin(),
                           std::plus());
  });
  std::vector<uint64_t> sums(2 * class_count);
  for (const std::vector<uint64_t>& terms : worker_sums)
    std::ranges::transform(sums, terms, sums.begin(), std::plus());
  label_info.row_distribution.allreduce_sum(std::span(sums));
  double score_sum = 0;
  double scored_class_count = 0;
  for (size_t k = class_count == 2 ? 1 : 0; k < class_count; ++k) {
    const uint64_t total = sums[2 * k] + sums[2 * k + 1];
    if (total == 0) continue;
    score_sum += static_cast<double>(sums[2 * k + 1]) / static_cast<double>(total);
    ++scored_class_count;
  }
  return score_sum / std::max(scored_class_count, 1.0);
}

double compute_auc(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  ThresholdCurve curve(label_info, pool);
  if (predictions.output_count() == 2) {
    curve.sort_rows(predictions, 1);
    return compute_class_auc(curve);
  }
  double weighted_sum = 0;
  double weight_sum = 0;
  for (size_t k = 0; k < predictions.output_count(); ++k) {
    curve.sort_rows(predictions, k);
    if (curve.total().positive == 0) continue;
    weighted_sum += curve.total().positive * compute_class_auc(curve);
    weight_sum += curve.total().positive;
  }
  return weighted_sum / weight_sum;
}

double compute_average_precision(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                 ThreadPool& pool) {
  ThresholdCurve curve(label_info, pool);
  curve.sort_rows(predictions, 1);
  const double area = curve.sum_steps([](ClassWeights above, ClassWeights tied) {
    const double true_positives = above.positive + tied.positive;
    return tied.positive * true_positives / (true_positives + above.negative + tied.negative);
  });
  return area / curve.total().positive;
}

}  // namespace gbdt
