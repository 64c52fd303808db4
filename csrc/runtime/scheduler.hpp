// The threads that a top-level ThreadPool shares with all pools nested in it.
//
// A thread joins a TaskGroup under a free worker index, and stays for its later jobs, which
// therefore start without a lock. It leaves once it is idle and another group needs workers, or
// when it goes to sleep. A caller whose tasks are all claimed joins the groups nested in them.
#pragma once

#include <chrono>
#include <thread>

#include "runtime/task_group.hpp"

namespace gbdt {

class Scheduler {
 public:
  // `thread_count` includes the calling thread. The others start when a job first needs them.
  explicit Scheduler(size_t thread_count) : max_spawned_count_(thread_count - 1) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // Returns the group of `pool`, which is nested in `parent` unless that is null.
  std::shared_ptr<TaskGroup> make_group(ThreadPool& pool, TaskGroup* parent);

  // Asks idle threads to join `group` until it has `worker_count` workers, including its caller.
  void request_workers(const std::shared_ptr<TaskGroup>& group, size_t worker_count);
  void withdraw_request(TaskGroup& group);

  // Runs tasks of the groups nested in `group`, or sleeps for up to `timeout`. Returns whether the
  // job of `group` is complete.
  bool wait_for_job(TaskGroup& group, std::chrono::milliseconds timeout);

 private:
  struct Membership {
    std::shared_ptr<TaskGroup> group;  // null if no group needs a worker
    size_t worker_index = 0;
  };

  void spawn_threads();
  void run_thread();
  template <class Predicate>
  void serve_requests(JoinScope& scope, size_t& worker_index, const Predicate& is_done);
  template <class Predicate>
  bool work_in_group(const Membership& membership, JoinScope& scope, const Predicate& is_done);
  Membership join_group(const JoinScope& scope, size_t preferred_index);
  bool try_leave_group(const Membership& membership, uint64_t last_generation);
  void remove_request(TaskGroup& group);

  size_t max_spawned_count_;
  alignas(64) JoinScope global_scope_;
  std::atomic<bool> is_shutting_down_{false};

  alignas(64) std::mutex mutex_;
  std::vector<std::thread> threads_;
  std::vector<std::shared_ptr<TaskGroup>> requests_;  // oldest first
  size_t member_count_ = 0;                           // of all groups, excluding their callers
};

}  // namespace gbdt
