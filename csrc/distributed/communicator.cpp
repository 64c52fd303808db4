#include "distributed/communicator.hpp"

#include <algorithm>

#include "runtime/assert.hpp"
#include "runtime/error.hpp"
#include "runtime/index_range.hpp"

namespace gbdt {
namespace {

// Up to this total size, a second round trip costs more than sending all the data to every worker.
constexpr size_t kMaxSingleRoundBytes = size_t{256} << 10;

template <class T>
void add_integers(std::byte* __restrict sums, std::string_view addends) {
  for (size_t i = 0; i < addends.size(); i += sizeof(T)) {
    T sum;
    T addend;
    std::memcpy(&sum, sums + i, sizeof sum);
    std::memcpy(&addend, &addends[i], sizeof addend);
    sum += addend;
    std::memcpy(sums + i, &sum, sizeof sum);
  }
}

void check_message_size(std::string_view message, size_t expected_size) {
  if (message.size() == expected_size) return;
  throw std::runtime_error(concat("the workers are out of sync: expected a message of ",
                                  expected_size, " bytes, but received ", message.size()));
}

class LocalCommunicator final : public Communicator {
 public:
  LocalCommunicator() : Communicator(0, 1) {}

  bool is_distributed() const override { return false; }
  void all_to_all(std::span<const std::string_view> /*messages*/,
                  const MessageHandler& /*on_message*/) override {}
  void save_checkpoint(std::string_view /*tree*/) override {}
  std::optional<std::string> load_checkpoint() override { return std::nullopt; }
};

}  // namespace

Communicator& get_local_communicator() {
  static LocalCommunicator communicator;
  return communicator;
}

// A reduce-scatter followed by an allgather: each worker sums one slice and then broadcasts it, so
// the traffic of a worker does not grow with the worker count.
void Communicator::allreduce_sum(std::span<std::byte> integers, size_t int32_offset) {
  const size_t byte_count = integers.size();
  GBDT_ASSERT(byte_count % 8 == 0 && int32_offset % 8 == 0 && int32_offset <= byte_count);
  const bool is_single_round =
      worker_count_ <= 2 || byte_count * worker_count_ <= kMaxSingleRoundBytes;
  const auto get_slice = [&](size_t rank) {
    if (is_single_round) return IndexRange{0, byte_count};
    return IndexRange{byte_count / 8 * rank / worker_count_ * 8,
                      byte_count / 8 * (rank + 1) / worker_count_ * 8};
  };
  const auto view_slice = [&](IndexRange slice) {
    return std::string_view(reinterpret_cast<const char*>(integers.data()) + slice.begin,
                            slice.size());
  };
  std::vector<std::string_view> messages(worker_count_);
  for (size_t rank = 0; rank < worker_count_; ++rank) messages[rank] = view_slice(get_slice(rank));
  const IndexRange local_slice = get_slice(rank_);
  const size_t int64_bytes =
      std::clamp(int32_offset, local_slice.begin, local_slice.end) - local_slice.begin;
  all_to_all(messages, [&](size_t, std::string_view message) {
    check_message_size(message, local_slice.size());
    add_integers<uint64_t>(integers.data() + local_slice.begin, message.substr(0, int64_bytes));
    add_integers<uint32_t>(integers.data() + local_slice.begin + int64_bytes,
                           message.substr(int64_bytes));
  });
  if (is_single_round) return;
  std::ranges::fill(messages, view_slice(local_slice));
  all_to_all(messages, [&](size_t rank, std::string_view message) {
    check_message_size(message, get_slice(rank).size());
    std::ranges::copy(std::as_bytes(std::span(message)), integers.data() + get_slice(rank).begin);
  });
}

}  // namespace gbdt
