// The bins and the raw scores of one dataset in device memory.
#pragma once

#include <map>
#include <mutex>

#include "backend/cuda/device_loss.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt::cuda {

class DeviceDataset final : public DatasetScores {
 public:
  // `stream` is shared by the datasets of one booster.
  DeviceDataset(ScoredDataset dataset, Stream& stream, ThreadPool& pool);

  size_t row_count() const { return matrix_.row_count(); }
  const std::vector<Feature>& features() const { return matrix_.features(); }
  // Device pointers, by feature.
  const std::vector<const BinIndex*>& bin_columns() const { return bin_columns_; }

  // Uploads the labels on the first call for `loss`, which must then outlive this object's use.
  LossInputs get_loss_inputs(const Loss& loss, ThreadPool& pool);

  // Enqueues the update on `tree_stream`. Trees with different outputs may be added concurrently.
  void enqueue_tree(const Tree& tree, std::span<const BinnedSplit> splits, Stream& tree_stream);
  // Must follow the completion of the update.
  void invalidate_host_scores(const Tree& tree);

  const ScoreMatrix& get_host_scores() override;
  double compute_mean_loss(Loss& loss, ThreadPool& pool) override;
  std::optional<double> compute_metric(ElementwiseMetric metric, const Loss& loss) override;
  void add_columns(const TableView& values, ThreadPool& pool) override;

 private:
  void upload_bins(ThreadPool& pool);
  // Returns nullopt if a term is infinite, NaN or close to overflow.
  std::optional<double> compute_mean(const LossInputs& loss, ElementwiseMetric metric,
                                     size_t label_column);

  Stream& stream_;
  BinnedMatrix matrix_;  // owns the bins that a TableBinner left on the device
  DeviceBuffer<BinIndex> uploaded_bins_;
  std::vector<const BinIndex*> bin_columns_;
  DeviceBuffer<double> scores_;  // column-major
  std::map<const Loss*, DeviceLoss> losses_;
  DeviceBuffer<PartialSum> partial_sums_;

  std::mutex host_mutex_;  // guards the members below, and `stream_` while trees are being fitted
  ScoreMatrix host_scores_;
  std::vector<bool> is_host_output_stale_;
};

// Copies the first `row_count` rows to a column-major device matrix without padding.
void upload_scores(const ScoreMatrix& scores, size_t row_count, double* destination, Stream& stream,
                   ThreadPool& pool);

}  // namespace gbdt::cuda
