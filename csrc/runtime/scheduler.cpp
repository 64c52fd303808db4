#include "runtime/scheduler.hpp"

#include <algorithm>
#include <system_error>

namespace gbdt {
namespace {

using namespace std::chrono_literals;

// Waking a thread takes longer than most gaps between jobs, so a wait starts by spinning. The
// timeout is short, because the kernel needs an idle core to migrate a descheduled worker to.
constexpr auto kSpinTimeout = 200us;
constexpr auto kYieldDelay = 20us;
// A worker that has been idle for less than this expects the next job of its current group.
constexpr auto kMigrationDelay = 10us;

void pause_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Polls is_ready(elapsed_time), and returns false on timeout.
template <class Predicate>
bool spin_until(const Predicate& is_ready, bool should_yield) {
  const auto start_time = std::chrono::steady_clock::now();
  std::chrono::nanoseconds elapsed{0};
  while (elapsed <= kSpinTimeout) {
    if (should_yield && elapsed > kYieldDelay) std::this_thread::yield();
    for (int spin = 0; spin < 32; ++spin) {
      if (is_ready(elapsed)) return true;
      pause_cpu();
    }
    elapsed = std::chrono::steady_clock::now() - start_time;
  }
  return false;
}

// A caller that waits for its job does not yield, because the next job depends on it.
bool is_global_scope(const JoinScope& scope) { return scope.parent == nullptr; }

bool is_enclosed_by(const JoinScope& inner_scope, const JoinScope& outer_scope) {
  for (const JoinScope* scope = inner_scope.parent; scope != nullptr; scope = scope->parent) {
    if (scope == &outer_scope) return true;
  }
  return false;
}

}  // namespace

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    is_shutting_down_ = true;
  }
  global_scope_.wakeup.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::shared_ptr<TaskGroup> Scheduler::make_group(ThreadPool& pool, TaskGroup* parent) {
  return std::make_shared<TaskGroup>(pool,
                                     parent != nullptr ? parent->nested_scope_ : global_scope_);
}

void Scheduler::request_workers(const std::shared_ptr<TaskGroup>& group, size_t worker_count) {
  if (group->worker_count_ >= worker_count) return;
  size_t missing_count = 0;
  {
    const std::scoped_lock lock(mutex_);
    if (group->worker_count_ >= worker_count) return;
    missing_count = worker_count - group->worker_count_;
    requests_.push_back(group);
    group->requested_worker_count_ = worker_count;
    group->has_request_ = true;
    for (JoinScope* scope = group->nested_scope_.parent; scope != nullptr; scope = scope->parent)
      ++scope->request_count;
    spawn_threads();
  }
  for (JoinScope* scope = group->nested_scope_.parent; scope != nullptr; scope = scope->parent) {
    if (missing_count >= max_spawned_count_ || !is_global_scope(*scope)) {
      scope->wakeup.notify_all();
    } else {
      for (size_t i = 0; i < missing_count; ++i) scope->wakeup.notify_one();
    }
  }
}

void Scheduler::withdraw_request(TaskGroup& group) {
  if (!group.has_request_) return;
  const std::scoped_lock lock(mutex_);
  if (group.has_request_) remove_request(group);
}

// Requires `mutex_`.
void Scheduler::remove_request(TaskGroup& group) {
  for (JoinScope* scope = group.nested_scope_.parent; scope != nullptr; scope = scope->parent)
    --scope->request_count;
  std::erase_if(requests_, [&](const auto& request) { return request.get() == &group; });
  group.has_request_ = false;  // last, because the caller may then destroy the enclosing groups
}

// Starts a thread for each member and each requested worker, up to the limit. Requires `mutex_`.
void Scheduler::spawn_threads() {
  size_t needed_count = member_count_;
  for (const std::shared_ptr<TaskGroup>& group : requests_)
    needed_count += group->requested_worker_count_ - group->worker_count_;
  try {
    while (threads_.size() < std::min(needed_count, max_spawned_count_))
      threads_.emplace_back(&Scheduler::run_thread, this);
  } catch (const std::system_error&) {
    return;  // the thread limit is reached: the running workers steal the remaining tasks
  }
}

Scheduler::Membership Scheduler::join_group(const JoinScope& scope, size_t preferred_index) {
  const std::scoped_lock lock(mutex_);
  const auto request = std::ranges::find_if(
      requests_, [&](const auto& group) { return is_enclosed_by(group->nested_scope_, scope); });
  if (request == requests_.end()) return {};
  std::shared_ptr<TaskGroup> group = *request;  // a copy, because remove_request() erases it
  if (!group->has_unclaimed_tasks()) {
    remove_request(*group);
    return {};
  }
  std::vector<bool>& is_taken = group->is_index_taken_;
  const size_t worker_index =
      preferred_index < group->requested_worker_count_ && !is_taken[preferred_index]
          ? preferred_index
          : std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin();
  is_taken[worker_index] = true;
  ++member_count_;
  if (++group->worker_count_ >= group->requested_worker_count_) remove_request(*group);
  return {std::move(group), worker_index};
}

// Fails if the group has started a job since `last_generation`, because request_workers() may have
// counted this worker. Each side writes its atomic before it reads the other's.
bool Scheduler::try_leave_group(const Membership& membership, uint64_t last_generation) {
  TaskGroup& group = *membership.group;
  const std::scoped_lock lock(mutex_);
  --group.worker_count_;
  if (group.job_generation() != last_generation) {
    ++group.worker_count_;
    return false;
  }
  group.is_index_taken_[membership.worker_index] = false;
  --member_count_;
  return true;
}

// Runs the tasks of successive jobs, and then leaves the group. Returns false after a timeout.
template <class Predicate>
bool Scheduler::work_in_group(const Membership& membership, JoinScope& scope,
                              const Predicate& is_done) {
  TaskGroup& group = *membership.group;
  while (true) {
    const uint64_t generation = group.job_generation();
    if (group.run_tasks(membership.worker_index) && group.is_caller_sleeping_) {
      const std::scoped_lock lock(mutex_);
      group.nested_scope_.wakeup.notify_all();
    }
    const bool has_event = spin_until(
        [&](std::chrono::nanoseconds elapsed) {
          return group.job_generation() != generation || is_done() ||
                 (elapsed > kMigrationDelay && scope.request_count > 0);
        },
        is_global_scope(scope));
    if (group.job_generation() == generation && try_leave_group(membership, generation))
      return has_event;
  }
}

// Works for the groups in `scope` until is_done(), or until the thread has been idle for
// kSpinTimeout.
template <class Predicate>
void Scheduler::serve_requests(JoinScope& scope, size_t& worker_index, const Predicate& is_done) {
  const auto has_event = [&](std::chrono::nanoseconds) {
    return is_done() || scope.request_count > 0;
  };
  while (spin_until(has_event, is_global_scope(scope)) && !is_done()) {
    const Membership membership = join_group(scope, worker_index);
    if (!membership.group) continue;
    worker_index = membership.worker_index;
    if (!work_in_group(membership, scope, is_done)) return;
  }
}

void Scheduler::run_thread() {
  size_t last_worker_index = 0;
  while (!is_shutting_down_) {
    serve_requests(global_scope_, last_worker_index, [&] { return is_shutting_down_.load(); });
    std::unique_lock lock(mutex_);
    global_scope_.wakeup.wait(lock,
                              [&] { return is_shutting_down_ || global_scope_.request_count > 0; });
  }
}

bool Scheduler::wait_for_job(TaskGroup& group, std::chrono::milliseconds timeout) {
  JoinScope& scope = group.nested_scope_;
  size_t last_worker_index = 0;
  serve_requests(scope, last_worker_index, [&] { return group.is_job_complete(); });
  if (group.is_job_complete()) return true;
  std::unique_lock lock(mutex_);
  group.is_caller_sleeping_ = true;
  scope.wakeup.wait_for(lock, timeout,
                        [&] { return group.is_job_complete() || scope.request_count > 0; });
  group.is_caller_sleeping_ = false;
  return group.is_job_complete();
}

}  // namespace gbdt
