#include "metric/registry.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "metric/class_metrics.hpp"
#include "metric/gathered_metric.hpp"
#include "metric/target_average.hpp"
#include "runtime/error.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

// Returns the weighted mean of compute_error(prediction, label) over rows and targets.
template <class ComputeError>
double compute_mean_error(const LabelInfo& label_info, const ScoreMatrix& predictions,
                          ThreadPool& pool, const ComputeError& compute_error) {
  return average_over_targets(label_info.labels.size(), [&](size_t k) {
    return label_info.compute_weighted_mean(pool, [&](IndexRange block, double* out) {
      label_info.labels[k].read(block, out);
      const double* predicted = predictions.data_at(k, block.begin);
      for (size_t i = 0; i < block.size(); ++i) out[i] = compute_error(predicted[i], out[i]);
    });
  });
}

double compute_mse(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  return compute_mean_error(label_info, predictions, pool, [](double prediction, double label) {
    return (prediction - label) * (prediction - label);
  });
}

double compute_rmse(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  return std::sqrt(compute_mse(label_info, predictions, pool));
}

double compute_mae(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  return compute_mean_error(label_info, predictions, pool, [](double prediction, double label) {
    return std::abs(prediction - label);
  });
}

double compute_mape(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool) {
  const double mape = compute_mean_error(
      label_info, predictions, pool,
      [](double prediction, double label) { return std::abs((prediction - label) / label); });
  if (!std::isfinite(mape))
    throw_input_error(ErrorArgument{"metric"},
                      "='mape' is undefined for a label of 0: use 'mae' instead");
  return mape;
}

// A prediction is clipped to the domain of the logarithm.
double compute_rmsle(const LabelInfo& label_info, const ScoreMatrix& predictions,
                     ThreadPool& pool) {
  constexpr double kMinShiftedPrediction = 1e-6;
  const double mean_error = average_over_targets(label_info.labels.size(), [&](size_t k) {
    return label_info.compute_weighted_mean(pool, [&](IndexRange block, double* out) {
      Block<double> labels;
      label_info.labels[k].read(block, labels.data());
      const double* predicted = predictions.data_at(k, block.begin);
      for (size_t i = 0; i < block.size(); ++i)
        out[i] = std::max(1 + predicted[i], kMinShiftedPrediction) / (1 + labels[i]);
      get_kernels<MathKernels>().log(out, block.size());
      for (size_t i = 0; i < block.size(); ++i)
        out[i] = labels[i] > -1 ? out[i] * out[i] : HUGE_VAL;
    });
  });
  if (!std::isfinite(mean_error))
    throw_input_error(ErrorArgument{"metric"}, "='rmsle' is undefined for a label of -1 or less");
  return std::sqrt(mean_error);
}

double compute_interval_accuracy(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                 ThreadPool& pool) {
  return label_info.compute_weighted_mean(pool, [&](IndexRange block, double* out) {
    Block<double> upper_bounds;
    label_info.labels[0].read(block, out);
    label_info.labels[1].read(block, upper_bounds.data());
    const double* times = predictions.data_at(0, block.begin);
    for (size_t i = 0; i < block.size(); ++i)
      out[i] = out[i] <= times[i] && times[i] <= upper_bounds[i] ? 1 : 0;
  });
}

// The kind of labels and predictions that a metric compares.
enum class MetricInput : uint8_t { none, regression, survival, interval, multiclass, binary };

struct MetricDescriptor {
  std::string_view name;
  MetricInput input;  // a multiclass metric also accepts binary input
  bool higher_is_better = false;
  bool sorts_all_rows = false;
  double (*compute)(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool);
  ElementwiseMetric elementwise = ElementwiseMetric::none;

  bool accepts(MetricInput actual) const {
    return actual == input || (actual == MetricInput::binary && input == MetricInput::multiclass);
  }
};

constexpr auto kMetrics = std::to_array<MetricDescriptor>({
    {.name = "mse",
     .input = MetricInput::regression,
     .compute = compute_mse,
     .elementwise = ElementwiseMetric::mse},
    {.name = "rmse",
     .input = MetricInput::regression,
     .compute = compute_rmse,
     .elementwise = ElementwiseMetric::rmse},
    {.name = "mae",
     .input = MetricInput::regression,
     .compute = compute_mae,
     .elementwise = ElementwiseMetric::mae},
    {.name = "mape", .input = MetricInput::regression, .compute = compute_mape},
    {.name = "rmsle", .input = MetricInput::regression, .compute = compute_rmsle},
    {.name = "interval_accuracy",
     .input = MetricInput::interval,
     .higher_is_better = true,
     .compute = compute_interval_accuracy},
    {.name = "concordance",
     .input = MetricInput::interval,
     .higher_is_better = true,
     .sorts_all_rows = true,
     .compute = compute_interval_concordance_index},
    {.name = "concordance",
     .input = MetricInput::survival,
     .higher_is_better = true,
     .sorts_all_rows = true,
     .compute = compute_concordance_index},
    {.name = "accuracy",
     .input = MetricInput::multiclass,
     .higher_is_better = true,
     .compute = compute_accuracy,
     .elementwise = ElementwiseMetric::accuracy},
    {.name = "f1",
     .input = MetricInput::multiclass,
     .higher_is_better = true,
     .compute = compute_f1},
    {.name = "auc",
     .input = MetricInput::multiclass,
     .higher_is_better = true,
     .sorts_all_rows = true,
     .compute = compute_auc},
    {.name = "average_precision",
     .input = MetricInput::binary,
     .higher_is_better = true,
     .sorts_all_rows = true,
     .compute = compute_average_precision},
});

// Several quantiles, soft labels and multilabel targets have no metric other than the loss.
MetricInput get_metric_input(const LossDescriptor& loss, const LossTraits& traits) {
  if (loss.label_kind == LabelKind::survival) return MetricInput::survival;
  if (loss.label_kind == LabelKind::interval) return MetricInput::interval;
  if (loss.task == Task::regression)
    return traits.link == LinkKind::sorted ? MetricInput::none : MetricInput::regression;
  if (loss.label_kind == LabelKind::class_probabilities || traits.link == LinkKind::sigmoid)
    return MetricInput::none;
  return traits.link == LinkKind::softmax ? MetricInput::multiclass : MetricInput::binary;
}

Metric find_ranking_metric(const std::string& name, const LabelGain& label_gain) {
  const size_t separator = name.find('@');
  const std::string family = name.substr(0, separator);
  size_t top_k = separator == std::string::npos ? kMaxTrainingRowCount : 0;
  const char* end = name.data() + name.size();
  if (top_k == 0 && std::from_chars(name.data() + separator + 1, end, top_k).ptr != end) top_k = 0;
  if (top_k == 0 || (family != "ndcg" && family != "map"))
    throw_input_error(ErrorArgument{"metric"}, "='", name,
                      "' is not a metric for a ranker: use 'ndcg' or 'map', or 'ndcg@k' or 'map@k' "
                      "with a positive integer k");
  return {name, true,
          make_gathering_function([top_k, label_gain, is_ndcg = family == "ndcg"](
                                      const LabelInfo& label_info, const ScoreMatrix& predictions,
                                      ThreadPool& pool) {
            return is_ndcg ? compute_ndcg(label_info, predictions, top_k, pool, label_gain)
                           : compute_mean_average_precision(label_info, predictions, top_k, pool);
          })};
}

}  // namespace

Metric find_metric(const std::string& name, const LossDescriptor& descriptor,
                   const LossTraits& traits, bool has_loss, const LabelGain& label_gain) {
  if (descriptor.task == Task::ranking) return find_ranking_metric(name, label_gain);
  if (name == descriptor.metric_name && has_loss) return {name, false, {}};
  std::string choices = concat("'", descriptor.metric_name, "'");
  const MetricInput input = get_metric_input(descriptor, traits);
  for (const MetricDescriptor& metric : kMetrics) {
    if (!metric.accepts(input)) continue;
    if (metric.name == name) {
      return {.name = name,
              .higher_is_better = metric.higher_is_better,
              .function = metric.sorts_all_rows ? make_gathering_function(metric.compute)
                                                : Metric::Function(metric.compute),
              .elementwise = metric.elementwise};
    }
    if (metric.name != descriptor.metric_name) choices += concat(", '", metric.name, "'");
  }
  throw_input_error(ErrorArgument{"metric"}, "='", name,
                    "' is not available for this y with loss='", descriptor.name, "': choose from ",
                    choices, ", or a function");
}

}  // namespace gbdt
