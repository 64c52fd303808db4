// The metrics that are a weighted mean over rows, which a back end can compute without copying its
// scores to the host.
#pragma once

#include <cstdint>

namespace gbdt {

enum class ElementwiseMetric : uint8_t { none, mse, rmse, mae, accuracy };

}  // namespace gbdt
