// A device copy of a loss's labels, weights and parameters.
#pragma once

#include "backend/cuda/gradient_arguments.hpp"
#include "backend/cuda/stream.hpp"

namespace gbdt::cuda {

class DeviceLoss {
 public:
  DeviceLoss(const Loss& loss, Stream& stream, ThreadPool& pool);

  // `scores` is in device memory.
  LossInputs make_inputs(const double* scores) const {
    LossInputs inputs = inputs_;
    inputs.scores = scores;
    return inputs;
  }

 private:
  LossInputs inputs_;
  DeviceBuffer<double> parameters_;
  DeviceBuffer<double> labels_;
  DeviceBuffer<double> weights_;
};

}  // namespace gbdt::cuda
