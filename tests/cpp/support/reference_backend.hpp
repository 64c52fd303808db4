// A scalar boosting back end for one process. It is the specification of boosting_backend.hpp, and
// the oracle for every other back end, which must return the same bits from each call.
#pragma once

#include "boosting/boosting_backend.hpp"

namespace gbdt::testing {

class ReferenceBackendFactory final : public BackendFactory {
 public:
  std::unique_ptr<BoostingBackend> make_backend(BackendInputs inputs) const override;

  bool should_parallelize_folds(const BinnedMatrix& /*matrix*/,
                                const RowDistribution& /*row_distribution*/, size_t /*fold_count*/,
                                size_t /*thread_count*/) const override {
    return false;
  }
};

}  // namespace gbdt::testing
