#pragma once

#include <condition_variable>
#include <mutex>

namespace gbdt::testing {

// Replaces std::barrier and std::latch, whose atomic waits deadlock in libstdc++ 12 for MinGW.
class Barrier {
 public:
  explicit Barrier(size_t thread_count) : thread_count_(thread_count) {}

  void arrive_and_wait() {
    std::unique_lock lock(mutex_);
    const size_t phase = phase_;
    ++waiting_count_;
    release_if_complete();
    phase_changed_.wait(lock, [&] { return phase_ != phase; });
  }

  void arrive_and_drop() {
    const std::scoped_lock lock(mutex_);
    --thread_count_;
    release_if_complete();
  }

  size_t get_completed_phase_count() {
    const std::scoped_lock lock(mutex_);
    return phase_;
  }

 private:
  void release_if_complete() {
    if (waiting_count_ < thread_count_) return;
    waiting_count_ = 0;
    ++phase_;
    phase_changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable phase_changed_;
  size_t thread_count_;
  size_t waiting_count_ = 0;
  size_t phase_ = 0;
};

}  // namespace gbdt::testing
