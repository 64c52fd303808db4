// The boosting back end for CPUs, on one machine or on a cluster.
#pragma once

#include "boosting/boosting_backend.hpp"

namespace gbdt {

class CpuBackendFactory final : public BackendFactory {
 public:
  std::unique_ptr<BoostingBackend> make_backend(BackendInputs inputs) const override;
  bool should_parallelize_folds(const BinnedMatrix& matrix, const RowDistribution& row_distribution,
                                size_t fold_count, size_t thread_count) const override;
};

}  // namespace gbdt
