// Measures time for the decisions that `time_limit` affects. All workers of a cluster must make the
// same decisions, so they all use the reading of the slowest.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "distributed/row_distribution.hpp"

namespace gbdt {

class FitClock {
 public:
  // Starts the clock. `distribution` identifies the workers.
  explicit FitClock(RowDistribution distribution) : distribution_(std::move(distribution)) {}

  bool is_distributed() const { return distribution_.is_distributed(); }

  // Collective.
  double get_elapsed_seconds() const {
    return compute_worker_max(std::chrono::duration<double>(Clock::now() - start_time_).count());
  }

  // Collective, unless `timeout_seconds` is infinite.
  bool has_exceeded(double timeout_seconds) const {
    return std::isfinite(timeout_seconds) && get_elapsed_seconds() > timeout_seconds;
  }

  // Returns the maximum of `value` over the workers. Collective.
  double compute_worker_max(double value) const {
    return distribution_.allreduce(Maximum{value}).value;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Maximum {
    double value;

    void operator+=(Maximum other) { value = std::max(value, other.value); }
  };

  RowDistribution distribution_;
  Clock::time_point start_time_ = Clock::now();
};

}  // namespace gbdt
