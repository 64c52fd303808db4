// Collective operations between the workers of a distributed fit.
//
// Every worker runs the full training loop on its local rows, and the workers synchronize wherever
// a value is summed over all rows. All workers must make the same collective calls in the same
// order, each from the thread that started its fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/wire_format.hpp"
#include "runtime/assert.hpp"

namespace gbdt {

class Communicator {
 public:
  using MessageHandler = std::function<void(size_t sender_rank, std::string_view message)>;

  Communicator(size_t rank, size_t worker_count) : rank_(rank), worker_count_(worker_count) {
    GBDT_ASSERT(rank < worker_count);
  }
  virtual ~Communicator() = default;

  size_t worker_count() const { return worker_count_; }
  // True even for a cluster of one worker. Callers test it only to skip serialization.
  virtual bool is_distributed() const { return true; }

  // Sends messages[rank] to each other worker, then receives one message from each.
  virtual void all_to_all(std::span<const std::string_view> messages,
                          const MessageHandler& on_message) = 0;

  // Each checkpoint is one serialized tree. After a failure, the restarted fit loads the saved
  // trees in order instead of growing them, until load_checkpoint() returns nullopt.
  virtual void save_checkpoint(std::string_view tree) = 0;
  virtual std::optional<std::string> load_checkpoint() = 0;

  // Sends `local_message` to each other worker, and calls visit(reader) with the message of each.
  template <class Visit>
  void allgather(const MessageWriter& local_message, const Visit& visit) {
    const std::vector<std::string_view> messages(worker_count_, local_message.bytes);
    all_to_all(messages, [&](size_t, std::string_view message) {
      MessageReader reader(message);
      visit(reader);
    });
  }

  // Replaces `integers` with their sums over the workers. They have 64 bits before the byte at
  // `int32_offset`, and 32 bits from there. The offset and the size must be multiples of 8.
  void allreduce_sum(std::span<std::byte> integers, size_t int32_offset);

 private:
  size_t rank_;
  size_t worker_count_;
};

// Returns the communicator of a single-process fit, which has no peers and saves no checkpoints. It
// has no mutable state, so all fits share it.
Communicator& get_local_communicator();

}  // namespace gbdt
