// The resources on which a boosting fit runs. None of them affects the model.
//
// The communicator is not among them. It belongs to each dataset's RowDistribution, because a
// distributed fit also trains on samples that every worker holds in full.
#pragma once

#include <chrono>
#include <optional>

#include "boosting/boosting_backend.hpp"

namespace gbdt {

class CheckpointFile;

struct ExecutionContext {
  ThreadPool& pool;  // its tasks throw DeadlineExceeded once `time_limit` has passed
  const BackendFactory& backend_factory;
  PhaseTimer* timer = nullptr;
  CheckpointFile* checkpoint_file = nullptr;
  // Set on a cluster with a `time_limit`. Workers must stop at the same point, so their pools
  // ignore the limit, and they compare their clocks with it before each round.
  std::optional<std::chrono::steady_clock::time_point> cluster_deadline{};

  ExecutionContext with_pool(ThreadPool& other_pool) const {
    return {other_pool, backend_factory, timer, checkpoint_file, cluster_deadline};
  }
};

}  // namespace gbdt
