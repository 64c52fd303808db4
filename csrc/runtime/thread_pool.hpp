// A work-stealing thread pool. Each top-level call (a fit, a prediction) creates and destroys its
// pool, so no global state is shared across fork() or between callers.
//
// A job is one parallel_for call, and consists of tasks. The calling thread is worker 0. It waits
// for tasks and never for a worker, so a descheduled worker that holds no task does not delay the
// job. A task starts further jobs on a nested pool, which borrows the idle threads of the
// top-level pool: see runtime/scheduler.hpp.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/index_range.hpp"

namespace gbdt {

class Scheduler;
class TaskGroup;

class ThreadPool {
 public:
  // A non-owning reference to the body of a job. It compiles faster than a std::function.
  struct TaskFunction {
    const void* body = nullptr;
    void (*invoke)(const void* body, size_t task_index, size_t worker_index) = nullptr;

    void operator()(size_t task_index, size_t worker_index) const {
      invoke(body, task_index, worker_index);
    }
  };

  // Polled on the constructing thread every few milliseconds, and throws to cancel the job.
  using CancellationCallback = std::function<void()>;

  explicit ThreadPool(size_t thread_count, CancellationCallback cancellation_callback = {});
  // A nested pool, which runs up to `thread_count` tasks at a time on the threads of `parent`, and
  // is cancelled together with it.
  ThreadPool(ThreadPool& parent, size_t thread_count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return size_; }

  // Calls body(task_index, worker_index) for each task, and rethrows the first exception. `body`
  // may call parallel_for on the same pool only if `task_count` is 1.
  template <class Body>
  void parallel_for(size_t task_count, const Body& body) {
    if (task_count > 1 && size() > 1) {
      run_job(task_count, {&body, invoke_body<Body>});
      return;
    }
    for (size_t task_index = 0; task_index < task_count; ++task_index) {
      throw_if_cancelled();
      body(task_index, size_t{0});
    }
  }

  // Calls body(block) for consecutive blocks of at most kBlockRows rows.
  template <class Body>
  void parallel_for_blocks(size_t row_count, const Body& body) {
    parallel_for(ceil_div(row_count, kRowsPerTask), [&](size_t task_index, size_t) {
      for_each_block(IndexRange{0, row_count}.get_chunk(task_index, kRowsPerTask), body);
    });
  }

  // Returns the sum of body(block), added in an order that does not depend on the thread count.
  template <class Body>
  auto parallel_sum_blocks(size_t row_count, const Body& body) {
    using Sum = decltype(body(IndexRange{}));
    std::vector<Sum> task_sums(ceil_div(row_count, kRowsPerTask));
    parallel_for_blocks(
        row_count, [&](IndexRange block) { task_sums[block.begin / kRowsPerTask] += body(block); });
    Sum total{};
    for (const Sum& task_sum : task_sums) total += task_sum;
    return total;
  }

  // A long-running task should call this periodically.
  void throw_if_cancelled();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kRowsPerTask = 8 * kBlockRows;

  template <class Body>
  static void invoke_body(const void* body, size_t task_index, size_t worker_index) {
    (*static_cast<const Body*>(body))(task_index, worker_index);
  }

  void run_job(size_t task_count, TaskFunction task_function);

  size_t size_;
  ThreadPool* parent_ = nullptr;
  CancellationCallback cancellation_callback_;
  std::thread::id owner_thread_id_ = std::this_thread::get_id();
  Clock::time_point next_poll_time_;
  // Both are null if `size_` is 1.
  std::shared_ptr<TaskGroup> group_;
  std::shared_ptr<Scheduler> scheduler_;
};

// Limits one task of `outer_pool` to `thread_count` threads. If that covers all the threads,
// get_pool() returns `outer_pool` itself.
class NestedThreadPool {
 public:
  NestedThreadPool(ThreadPool& outer_pool, size_t thread_count)
      : nested_pool_(outer_pool, thread_count),
        pool_(thread_count < outer_pool.size() ? nested_pool_ : outer_pool) {}

  ThreadPool& get_pool() { return pool_; }

 private:
  ThreadPool nested_pool_;
  ThreadPool& pool_;
};

}  // namespace gbdt
