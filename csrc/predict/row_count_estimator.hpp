// Estimates how many rows a model will predict, for select_engine. This is the only call history
// that affects the choice of engine. It is thread-safe.
#pragma once

#include <atomic>

#include "predict/engines/engine_selection.hpp"

namespace gbdt {

class RowCountEstimator {
 public:
  // Records a table, and returns the expected row count. The first table may be the only one, but a
  // model that is called twice is likely to be called many times.
  size_t record_table(size_t row_count) {
    return is_unbounded_.exchange(true) ? kUnboundedRowCount : row_count;
  }

  void set_unbounded() { is_unbounded_ = true; }

 private:
  std::atomic<bool> is_unbounded_ = false;
};

}  // namespace gbdt
