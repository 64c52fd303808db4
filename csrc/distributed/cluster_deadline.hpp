// The time limit of a distributed fit, at which all workers must stop in the same round.
#pragma once

#include <chrono>

#include "distributed/row_distribution.hpp"
#include "runtime/error.hpp"

namespace gbdt {

// Throws DeadlineExceeded on every worker if the clock of any has passed `deadline`. Does nothing
// for rows that every worker holds in full, because their fits share no collective call.
inline void check_cluster_deadline(std::chrono::steady_clock::time_point deadline,
                                   const RowDistribution& row_distribution) {
  if (!row_distribution.is_distributed()) return;
  const bool has_passed = std::chrono::steady_clock::now() > deadline;
  if (row_distribution.allreduce(has_passed ? 1 : 0) > 0) throw DeadlineExceeded();
}

}  // namespace gbdt
