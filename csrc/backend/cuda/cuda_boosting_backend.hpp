// The back end for NVIDIA GPUs. It supports dense bins in one process.
#pragma once

#include <limits>

#include "backend/cuda/cuda_binning.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt::cuda {

class CudaBackendFactory final : public BackendFactory {
 public:
  // `max_histogram_bytes` is for tests: histograms are otherwise limited by the free memory.
  explicit CudaBackendFactory(const Device& device,
                              size_t max_histogram_bytes = std::numeric_limits<size_t>::max())
      : device_(device), binner_(device), max_histogram_bytes_(max_histogram_bytes) {}

  std::unique_ptr<BoostingBackend> make_backend(BackendInputs inputs) const override;
  const TableBinner* get_table_binner() const override { return &binner_; }
  bool should_parallelize_folds(const BinnedMatrix& matrix, const RowDistribution& row_distribution,
                                size_t fold_count, size_t thread_count) const override;

 private:
  Device device_;
  CudaTableBinner binner_;
  size_t max_histogram_bytes_;
};

}  // namespace gbdt::cuda
