// A cluster whose workers are threads of the test process.
#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "distributed/row_distribution.hpp"
#include "support/barrier.hpp"

namespace gbdt::testing {

class FakeCommunicator final : public Communicator {
 public:
  struct Network {
    explicit Network(size_t worker_count) : messages(worker_count), barrier(worker_count) {}

    std::vector<std::vector<std::string>> messages;  // by sender, then receiver
    Barrier barrier;
  };

  FakeCommunicator(size_t rank, Network& network)
      : Communicator(rank, network.messages.size()), local_rank_(rank), network_(network) {}

  void all_to_all(std::span<const std::string_view> messages,
                  const MessageHandler& on_message) override {
    network_.messages[local_rank_] = std::vector<std::string>(messages.begin(), messages.end());
    network_.barrier.arrive_and_wait();
    for (size_t sender = 0; sender < worker_count(); ++sender) {
      if (sender != local_rank_) on_message(sender, network_.messages[sender][local_rank_]);
    }
    network_.barrier.arrive_and_wait();
  }
  void save_checkpoint(std::string_view /*tree*/) override {}
  std::optional<std::string> load_checkpoint() override { return std::nullopt; }

 private:
  size_t local_rank_;
  Network& network_;
};

// Returns run_worker(rank, communicator) for each rank, or rethrows a worker's exception.
template <class RunWorker>
auto run_on_fake_cluster(size_t worker_count, const RunWorker& run_worker) {
  using Result = std::invoke_result_t<RunWorker, size_t, std::shared_ptr<Communicator>>;
  FakeCommunicator::Network network(worker_count);
  std::vector<std::future<Result>> futures(worker_count);
  for (size_t rank = 0; rank < worker_count; ++rank) {
    futures[rank] = std::async(std::launch::async, [&, rank] {
      try {
        return run_worker(rank, std::make_shared<FakeCommunicator>(rank, network));
      } catch (...) {
        network.barrier.arrive_and_drop();  // the other workers must not wait for this one
        throw;
      }
    });
  }
  std::vector<Result> results(worker_count);
  for (size_t rank = 0; rank < worker_count; ++rank) results[rank] = futures[rank].get();
  return results;
}

// Assigns partition p to worker p % worker_count. Collective.
inline RowDistribution distribute_round_robin(size_t rank,
                                              const std::shared_ptr<Communicator>& communicator,
                                              std::vector<uint64_t> partition_sizes) {
  for (size_t partition = 0; partition < partition_sizes.size(); ++partition) {
    if (partition % communicator->worker_count() != rank) partition_sizes[partition] = 0;
  }
  return {communicator, std::move(partition_sizes)};
}

// Returns the elements of `global_values` that belong to the local rows of `distribution`.
inline std::vector<double> select_local_values(const std::vector<double>& global_values,
                                               const RowDistribution& distribution) {
  std::vector<double> local_values;
  distribution.for_each_row(
      [&](size_t, size_t global_row) { local_values.push_back(global_values[global_row]); });
  return local_values;
}

}  // namespace gbdt::testing
