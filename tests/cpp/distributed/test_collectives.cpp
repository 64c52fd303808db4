#include <doctest/doctest.h>

#include "distributed/row_distribution.hpp"
#include "support/fake_cluster.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

// Adds `addend` to `sum` as one 64-bit integer, or as two 32-bit integers.
uint64_t add_words(uint64_t sum, uint64_t addend, bool is_int32_pair) {
  if (!is_int32_pair) return sum + addend;
  return ((sum >> 32) + (addend >> 32)) << 32 | static_cast<uint32_t>(sum + addend);
}

TEST_CASE("allreduce_sum equals the serial sum of 64-bit and 32-bit integers") {
  for (const size_t worker_count : {1, 2, 3, 5}) {
    for (const size_t word_count : {0, 7, 20'001}) {  // the largest takes two rounds
      CAPTURE(worker_count);
      CAPTURE(word_count);
      const size_t int64_count = word_count * 3 / 7;
      std::vector<uint64_t> expected(word_count);
      for (size_t rank = 0; rank < worker_count; ++rank) {
        for (size_t i = 0; i < word_count; ++i)
          expected[i] = add_words(expected[i], derive_seed(rank, i), i >= int64_count);
      }
      const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
        std::vector<uint64_t> words(word_count);
        for (size_t i = 0; i < word_count; ++i) words[i] = derive_seed(rank, i);
        communicator->allreduce_sum(std::as_writable_bytes(std::span(words)), 8 * int64_count);
        return words;
      };
      for (const auto& sums : run_on_fake_cluster(worker_count, run_worker))
        CHECK(sums == expected);
    }
  }
}

TEST_CASE("allreduce_sum throws if the workers pass different sizes") {
  const auto run_worker = [](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    std::vector<uint64_t> words(rank + 1);
    communicator->allreduce_sum(std::as_writable_bytes(std::span(words)), 0);
    return words;
  };
  CHECK_THROWS_WITH(run_on_fake_cluster(2, run_worker), doctest::Contains("out of sync"));
}

TEST_CASE("allgather_values restores the global row order, with empty partitions and workers") {
  const std::vector<double> values = sample_uniform_values(1, 30);
  const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    const auto distribution = distribute_round_robin(rank, communicator, {5, 0, 0, 11, 1, 0, 13});
    return distribution.allgather_values(select_local_values(values, distribution));
  };
  for (const auto& gathered : run_on_fake_cluster(3, run_worker)) CHECK(gathered == values);
}

TEST_CASE("sample_uniform_block does not depend on the partitioning") {
  const auto sample_all_rows = [](const RowDistribution& distribution) {
    const size_t row_count = distribution.local_row_count();
    const auto block = distribution.sample_uniform_block(5, {0, row_count});
    return distribution.allgather_values(std::vector(block.data(), block.data() + row_count));
  };
  const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    return sample_all_rows(distribute_round_robin(rank, communicator, {33, 100, 7, 60}));
  };
  CHECK(run_on_fake_cluster(2, run_worker)[0] == sample_all_rows(RowDistribution(200)));
}

}  // namespace
}  // namespace gbdt::testing
