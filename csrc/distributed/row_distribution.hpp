// Maps the rows of one process to the rows of a distributed fit.
//
// All rows have one global order, which is divided into partitions. Each worker holds some of the
// partitions. A row's global index is its position in that order, and its local index is its
// position among the rows of its worker. Random sampling uses global indices and sums are exact, so
// the partitioning never affects a model. A single process has one partition, and its collective
// calls do not communicate.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "distributed/communicator.hpp"
#include "runtime/aligned_buffer.hpp"
#include "runtime/thread_pool.hpp"
#include "runtime/types.hpp"

namespace gbdt {

class RowDistribution {
 public:
  explicit RowDistribution(size_t row_count = 0)
      : local_starts_{0, row_count}, global_starts_{0, row_count} {}
  // Collective. `partition_sizes` has 0 for each partition that another worker holds.
  RowDistribution(std::shared_ptr<Communicator> communicator,
                  std::vector<uint64_t> partition_sizes);

  Communicator& communicator() const {
    return communicator_ ? *communicator_ : get_local_communicator();
  }
  bool is_distributed() const { return communicator_ != nullptr; }
  size_t global_row_count() const { return global_starts_.back(); }
  size_t local_row_count() const { return local_starts_.back(); }
  size_t partition_count() const { return local_starts_.size() - 1; }
  IndexRange get_partition_rows(size_t partition) const {
    return {local_starts_[partition], local_starts_[partition + 1]};
  }

  // Returns the local indices of the rows in `global_rows` that this worker holds.
  IndexRange to_local_range(IndexRange global_rows) const {
    return {count_local_rows_before(global_rows.begin), count_local_rows_before(global_rows.end)};
  }

  // Splits `local_rows` at partition boundaries, and calls visit(range, first_global_row) for each
  // non-empty range.
  template <class Visit>
  void for_each_partition_range(IndexRange local_rows, const Visit& visit) const {
    for (size_t partition = find_partition(local_rows.begin); local_rows.begin < local_rows.end;
         ++partition) {
      const IndexRange range{local_rows.begin,
                             std::min(local_rows.end, local_starts_[partition + 1])};
      if (range.size() > 0)
        visit(range, global_starts_[partition] + range.begin - local_starts_[partition]);
      local_rows.begin = range.end;
    }
  }

  // Calls visit(local_row, global_row) for each local row.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for_each_partition_range({0, local_row_count()}, [&](IndexRange rows, size_t global_row) {
      for (size_t row = rows.begin; row < rows.end; ++row) visit(row, global_row++);
    });
  }

  // Returns a uniform number in (0, 1) for each row of `block`.
  struct alignas(64) UniformBlock : std::array<float, kBlockRows + 16> {};
  UniformBlock sample_uniform_block(uint64_t seed, IndexRange block) const;

  // Takes a stratified sample of `max_row_count` global rows, and returns the local ones. Returns
  // nullopt, which denotes every row, if there are no more rows than that.
  RowSubset sample_rows(size_t max_row_count) const;

  // The methods below are collective.

  // Returns the distribution of `row_subset`, which has ascending local indices.
  RowDistribution select_rows(const RowSubset& row_subset) const;

  // Sums 64-bit integers, or structs of them, over the workers. T may be any type if each element
  // is zero on all workers but one.
  template <class T>
  void allreduce_sum(std::span<T> values) const {
    if (communicator_)
      communicator_->allreduce_sum(std::as_writable_bytes(values), values.size_bytes());
  }

  // Returns the sum of `value` over the workers. The result of T's += must not depend on the order.
  template <TriviallyCopyable T>
  T allreduce(T value) const {
    if (!communicator_) return value;
    MessageWriter writer;
    writer.write(value);
    communicator_->allgather(writer, [&](MessageReader& reader) { value += reader.read<T>(); });
    return value;
  }

  // Returns `column_count` columns of all the global rows, with a stride of
  // round_up(global_row_count(), 8). read_column(column, local_rows, out) supplies the local
  // values.
  template <class T, class ReadColumn>
  AlignedBuffer<T> allgather_columns(size_t column_count, const ReadColumn& read_column) const {
    const size_t stride = round_up(global_row_count(), 8);
    AlignedBuffer<T> values(column_count * stride, T{});
    for (size_t column = 0; column < column_count; ++column) {
      for_each_partition_range(
          {0, local_row_count()}, [&](IndexRange rows, size_t first_global_row) {
            read_column(column, rows, &values[column * stride + first_global_row]);
          });
    }
    allreduce_sum(values.span());
    return values;
  }

  // Returns one value for each global row.
  template <class T>
  std::vector<T> allgather_values(std::vector<T> local_values) const {
    if (!communicator_) return local_values;
    const AlignedBuffer<T> global_values =
        allgather_columns<T>(1, [&](size_t, IndexRange rows, T* out) {
          std::copy_n(&local_values[rows.begin], rows.size(), out);
        });
    return {global_values.data(), global_values.data() + global_row_count()};
  }

  // Calls body(task_index) for tasks that make collective calls. They run in parallel in a single
  // process, and sequentially on a cluster, where the order of the calls must match.
  template <class Body>
  void run_collective_tasks(ThreadPool& pool, size_t task_count, const Body& body) const {
    if (communicator_) {
      for (size_t task_index = 0; task_index < task_count; ++task_index) body(task_index);
    } else {
      pool.parallel_for(task_count, [&](size_t task_index, size_t) { body(task_index); });
    }
  }

 private:
  size_t find_partition(size_t local_row) const;
  size_t count_local_rows_before(size_t global_row) const;

  std::shared_ptr<Communicator> communicator_;  // null in a single process
  // The first row index of each partition, followed by the row count.
  std::vector<size_t> local_starts_;
  std::vector<size_t> global_starts_;
};

}  // namespace gbdt
