#include "runtime/task_group.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

constexpr size_t kQueuesPerMaskWord = 64;

}  // namespace

TaskGroup::TaskGroup(ThreadPool& pool, JoinScope& enclosing_scope)
    : pool_(pool),
      queues_(pool.size()),
      nonempty_queue_mask_(ceil_div(pool.size(), kQueuesPerMaskWord)),
      nested_scope_{.parent = &enclosing_scope},
      is_index_taken_(pool.size()) {
  is_index_taken_[0] = true;
}

void TaskGroup::start_job(size_t task_count, ThreadPool::TaskFunction task_function) {
  GBDT_ASSERT(is_job_complete());  // a task may not start a job on the same pool
  task_function_ = task_function;
  task_count_ = task_count;
  unfinished_task_count_.store(task_count, std::memory_order_relaxed);
  const size_t queue_count = std::min(queues_.size(), task_count);
  for (size_t first = 0; first < queue_count; first += kQueuesPerMaskWord) {
    const size_t bit_count = std::min(queue_count - first, kQueuesPerMaskWord);
    nonempty_queue_mask_[first / kQueuesPerMaskWord].store(
        ~uint64_t{0} >> (kQueuesPerMaskWord - bit_count), std::memory_order_relaxed);
  }
  for (size_t queue_index = 0; queue_index < queue_count; ++queue_index) {
    queues_[queue_index].unclaimed_count.store(static_cast<int64_t>(count_queue_tasks(queue_index)),
                                               std::memory_order_release);
  }
  ++job_generation_;
}

bool TaskGroup::run_tasks(size_t worker_index) {
  size_t claimed_count = drain_queue(worker_index, worker_index);
  // Each worker starts to steal at a different queue.
  const auto rotation = static_cast<int>(worker_index % kQueuesPerMaskWord);
  for (size_t offset = 0; offset < nonempty_queue_mask_.size(); ++offset) {
    const size_t word = (worker_index / kQueuesPerMaskWord + offset) % nonempty_queue_mask_.size();
    uint64_t unvisited_mask = ~uint64_t{0};
    while ((unvisited_mask &= nonempty_queue_mask_[word].load(std::memory_order_relaxed)) != 0) {
      const size_t bit =
          (std::countr_zero(std::rotr(unvisited_mask, rotation)) + rotation) % kQueuesPerMaskWord;
      unvisited_mask &= ~(uint64_t{1} << bit);
      claimed_count += drain_queue(word * kQueuesPerMaskWord + bit, worker_index);
    }
  }
  return claimed_count > 0 && unfinished_task_count_.fetch_sub(claimed_count) == claimed_count;
}

// Returns the number of tasks that this call claimed.
size_t TaskGroup::drain_queue(size_t queue_index, size_t worker_index) {
  std::atomic<int64_t>& unclaimed_count = queues_[queue_index].unclaimed_count;
  size_t claimed_count = 0;
  while (unclaimed_count.load(std::memory_order_relaxed) > 0) {
    const int64_t previous_count = unclaimed_count.fetch_sub(1, std::memory_order_acquire);
    if (previous_count <= 0) break;
    ++claimed_count;
    if (previous_count == 1) {
      nonempty_queue_mask_[queue_index / kQueuesPerMaskWord].fetch_and(
          ~(uint64_t{1} << queue_index % kQueuesPerMaskWord), std::memory_order_relaxed);
    }
    if (has_failed()) continue;
    try {
      pool_.throw_if_cancelled();
      const size_t index_in_queue = count_queue_tasks(queue_index) - previous_count;
      task_function_(queue_index + index_in_queue * queues_.size(), worker_index);
    } catch (...) {
      record_exception();
    }
  }
  return claimed_count;
}

bool TaskGroup::has_unclaimed_tasks() const {
  return std::ranges::any_of(nonempty_queue_mask_, [](const std::atomic<uint64_t>& word) {
    return word.load(std::memory_order_relaxed) != 0;
  });
}

void TaskGroup::record_exception() {
  const std::scoped_lock lock(exception_mutex_);
  if (!first_exception_) first_exception_ = std::current_exception();
  has_failed_ = true;
}

void TaskGroup::rethrow_exception() {
  if (!has_failed_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(first_exception_, nullptr));
}

}  // namespace gbdt
