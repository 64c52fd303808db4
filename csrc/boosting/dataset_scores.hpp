// The current raw scores of one dataset, in whichever memory a back end stores them.
#pragma once

#include "loss/score_passes.hpp"
#include "metric/robust_loss.hpp"

namespace gbdt {

class DatasetScores {
 public:
  virtual ~DatasetScores() = default;

  // Returns the scores in host memory, where any loss or metric can read them. They are valid until
  // the next update. Concurrent trees may call it.
  virtual const ScoreMatrix& get_host_scores() = 0;
  // Returns the weighted mean of `loss` over the rows of all workers. Here and in
  // compute_metric(), a back end may cache the labels of `loss` by its address.
  virtual double compute_mean_loss(Loss& loss, ThreadPool& pool) = 0;
  // Returns `metric` for the labels and the link of `loss`, or nullopt if the caller must compute
  // it from the host scores.
  virtual std::optional<double> compute_metric(ElementwiseMetric /*metric*/, const Loss& /*loss*/) {
    return std::nullopt;
  }
  // Adds column k of `values` to output k.
  virtual void add_columns(const TableView& values, ThreadPool& pool) = 0;
};

class HostScores final : public DatasetScores {
 public:
  explicit HostScores(ScoreMatrix scores) : scores_(std::move(scores)) {}

  ScoreMatrix& matrix() { return scores_; }

  const ScoreMatrix& get_host_scores() override { return scores_; }
  double compute_mean_loss(Loss& loss, ThreadPool& pool) override {
    return gbdt::compute_mean_loss(loss, scores_, pool);
  }
  void add_columns(const TableView& values, ThreadPool& pool) override {
    add_to_scores(values, 1, scores_, pool);
  }

 private:
  ScoreMatrix scores_;
};

}  // namespace gbdt
