// The state of one ThreadPool's current job, which its workers claim tasks from without a lock.
//
// Worker w of n starts on tasks w, w + n, w + 2n..., which keeps the same data on the same core
// from one job to the next, and then steals unclaimed tasks. A bit mask marks the queues that still
// have tasks, so the cost of a job is linear in its worker count.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/thread_pool.hpp"

namespace gbdt {

// The groups that one kind of idle thread may join: every group for a thread of the Scheduler, and
// the nested groups for a caller that waits for its job.
struct JoinScope {
  JoinScope* parent = nullptr;
  std::atomic<size_t> request_count{0};  // of the groups in this scope that need more workers
  std::condition_variable wakeup{};
};

class TaskGroup {
 public:
  TaskGroup(ThreadPool& pool, JoinScope& enclosing_scope);

  // Publishes a job. The previous job must be complete.
  void start_job(size_t task_count, ThreadPool::TaskFunction task_function);
  // Runs tasks until none is unclaimed. Returns whether this call completed the job.
  bool run_tasks(size_t worker_index);

  uint64_t job_generation() const { return job_generation_; }
  bool has_unclaimed_tasks() const;
  bool is_job_complete() const { return unfinished_task_count_ == 0; }
  bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

  // Stores the current exception if it is the job's first, and cancels the remaining tasks.
  void record_exception();
  // Rethrows and clears the exception of a complete job, if it has one.
  void rethrow_exception();

 private:
  friend class Scheduler;

  struct alignas(64) TaskQueue {
    std::atomic<int64_t> unclaimed_count{0};  // racing claims may make it negative
  };

  size_t drain_queue(size_t queue_index, size_t worker_index);
  size_t count_queue_tasks(size_t queue_index) const {
    return ceil_div(task_count_ - queue_index, queues_.size());
  }

  // A worker can outlive `pool_`, so it reads these three only after it has claimed a task.
  ThreadPool& pool_;
  ThreadPool::TaskFunction task_function_;
  size_t task_count_ = 0;

  std::vector<TaskQueue> queues_;
  std::vector<std::atomic<uint64_t>> nonempty_queue_mask_;
  alignas(64) std::atomic<size_t> unfinished_task_count_{0};
  alignas(64) std::atomic<uint64_t> job_generation_{0};
  alignas(64) std::atomic<bool> has_failed_{false};
  std::mutex exception_mutex_;
  std::exception_ptr first_exception_;

  // Written only under the Scheduler's mutex.
  alignas(64) JoinScope nested_scope_;
  std::vector<bool> is_index_taken_;     // by worker index; the caller has index 0
  std::atomic<size_t> worker_count_{1};  // including the caller
  size_t requested_worker_count_ = 0;
  std::atomic<bool> has_request_{false};
  std::atomic<bool> is_caller_sleeping_{false};
};

}  // namespace gbdt
