// The registry of evaluation metrics, which are computed from predictions and labels.
#pragma once

#include <functional>
#include <string>

#include "loss/registry.hpp"
#include "metric/elementwise_metric.hpp"

namespace gbdt {

struct Metric {
  // `predictions` are the outputs of the link function. Invoked on the calling thread.
  using Function =
      std::function<double(const LabelInfo&, const ScoreMatrix& predictions, ThreadPool&)>;

  std::string name;
  bool higher_is_better = false;
  Function function;            // empty if the metric is the mean training loss
  bool is_robust_loss = false;  // see metric/robust_loss.hpp
  ElementwiseMetric elementwise = ElementwiseMetric::none;  // equivalent to `function`
};

// Throws InputError if the metric `name` is not available for the loss. If `has_loss` is true, the
// loss's own metric is returned with an empty `function`, and the caller evaluates the loss.
Metric find_metric(const std::string& name, const LossDescriptor& descriptor,
                   const LossTraits& traits, bool has_loss = true,
                   const LabelGain& label_gain = {});

// Returns the mean NDCG@`top_k` over queries, each weighted by the mean weight of its rows. The
// gains of rows with tied predictions are averaged, and a query with no relevant row scores 1.
double compute_ndcg(const LabelInfo& label_info, const ScoreMatrix& predictions, size_t top_k,
                    ThreadPool& pool, const LabelGain& label_gain = {});

// Returns MAP@`top_k`, with the conventions of compute_ndcg(). A row with a positive label is
// relevant. A query's sum of precisions is divided by the smaller of `top_k` and its number of
// relevant rows.
double compute_mean_average_precision(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                      size_t top_k, ThreadPool& pool);

// Returns Harrell's C-index: the fraction of comparable pairs in which the row with the earlier
// event has the higher prediction. Tied predictions count as 1/2.
double compute_concordance_index(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                 ThreadPool& pool);
// The same for labels that are lower and upper bounds, and predictions that are times.
double compute_interval_concordance_index(const LabelInfo& label_info,
                                          const ScoreMatrix& predictions, ThreadPool& pool);

}  // namespace gbdt
