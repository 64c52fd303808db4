// Samples and quantizes the gradients of one tree on the device.
#pragma once

#include "backend/cuda/gradient_arguments.hpp"
#include "backend/cuda/stream.hpp"
#include "boosting/gradient_plan.hpp"

namespace gbdt::cuda {

class DeviceGradients {
 public:
  // The booster updates `inputs` for each round.
  DeviceGradients(const GradientInputs& inputs, const TreeConfig& config, Stream& stream);

  // See TreeBackend::gather_gradients.
  void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                        GradientBlock& out);
  // Writes the indices of the sampled rows to device memory, and returns their number.
  size_t sample_rows(const GradientPlan& plan, RowIndex* sampled_rows);
  // Must follow sample_rows(). See TreeBackend::quantize_gradients.
  std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan);

  const std::vector<QuantizedOutput>& outputs() const { return outputs_; }
  const DeviceBuffer<float>& covers() const { return covers_; }  // empty if all are 1

 private:
  size_t row_count() const { return inputs_.loss.row_count; }
  // Returns false if it changed the output's scale or outlier table, so that the rows must be
  // quantized again.
  bool accept_outliers(size_t output_index, const OutlierStatistics& statistics);

  const GradientInputs& inputs_;
  SamplingConfig sampling_;
  Stream& stream_;
  std::vector<QuantizedOutput> outputs_;
  DeviceBuffer<uint64_t> packed_gradients_;
  std::vector<DeviceBuffer<FixedPointSum>> outlier_tables_;  // by output
  DeviceBuffer<OutlierStatistics> statistics_;
  DeviceBuffer<uint32_t> sampled_row_count_;
  DeviceBuffer<double> importance_weights_;
  DeviceBuffer<float> covers_;
  DeviceBuffer<GradientPair<double>> gathered_gradients_;
};

}  // namespace gbdt::cuda
