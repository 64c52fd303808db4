#include "runtime/thread_pool.hpp"

#include <utility>

#include "runtime/scheduler.hpp"

namespace gbdt {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};

// Unwinds a task after another task has failed. Never propagates out of the top-level pool.
struct TaskCancelled : std::exception {};

}  // namespace

ThreadPool::ThreadPool(size_t thread_count, CancellationCallback cancellation_callback)
    : size_(std::max<size_t>(thread_count, 1)),
      cancellation_callback_(std::move(cancellation_callback)),
      next_poll_time_(Clock::now() + kPollInterval) {
  if (size_ == 1) return;
  scheduler_ = std::make_shared<Scheduler>(size_);
  group_ = scheduler_->make_group(*this, nullptr);
}

ThreadPool::ThreadPool(ThreadPool& parent, size_t thread_count)
    : size_(std::clamp<size_t>(thread_count, 1, parent.size_)), parent_(&parent) {
  if (size_ == 1) return;
  scheduler_ = parent.scheduler_;
  group_ = scheduler_->make_group(*this, parent.group_.get());
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::throw_if_cancelled() {
  if (group_ && group_->has_failed()) throw TaskCancelled();
  if (parent_ != nullptr) {
    parent_->throw_if_cancelled();
    return;
  }
  if (!cancellation_callback_ || (size_ > 1 && std::this_thread::get_id() != owner_thread_id_))
    return;
  if (const auto now = Clock::now(); now >= next_poll_time_) {
    next_poll_time_ = now + kPollInterval;
    cancellation_callback_();
  }
}

void ThreadPool::run_job(size_t task_count, TaskFunction task_function) {
  group_->start_job(task_count, task_function);
  try {
    scheduler_->request_workers(group_, std::min(size_, task_count));
  } catch (...) {
    group_->record_exception();  // the job has started, so its tasks must still be drained
  }
  group_->run_tasks(0);
  scheduler_->withdraw_request(*group_);
  while (!scheduler_->wait_for_job(*group_, kPollInterval)) {
    try {
      throw_if_cancelled();
    } catch (...) {
      group_->record_exception();
    }
  }
  group_->rethrow_exception();
}

}  // namespace gbdt
