// Accumulates the time that a fit spends in each of its phases.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace gbdt {

enum class Phase : uint8_t {
  binning,
  duplicate_detection,
  booster_setup,
  gradients,
  row_partitioning,
  histograms,
  leaf_values,
  score_updates,
  metrics,
};

// Thread-safe. The times of concurrent folds and trees are summed, so the total can exceed the
// elapsed time.
class PhaseTimer {
 public:
  using Clock = std::chrono::steady_clock;

  void add_duration(Phase phase, Clock::duration duration) {
    ticks_[static_cast<size_t>(phase)].fetch_add(duration.count(), std::memory_order_relaxed);
  }

  // Returns each phase's name and seconds, in the order of Phase.
  std::vector<std::pair<std::string_view, double>> get_phase_seconds() const;

 private:
  static constexpr size_t kPhaseCount = static_cast<size_t>(Phase::metrics) + 1;

  std::array<std::atomic<Clock::rep>, kPhaseCount> ticks_{};
};

// Adds its lifetime to `phase`. If `timer` is null, it does not read the clock.
class ScopedPhase {
 public:
  ScopedPhase(PhaseTimer* timer, Phase phase) : timer_(timer), phase_(phase) {
    if (timer_ != nullptr) start_time_ = PhaseTimer::Clock::now();
  }
  ScopedPhase(const ScopedPhase&) = delete;
  ScopedPhase& operator=(const ScopedPhase&) = delete;
  ~ScopedPhase() {
    if (timer_ != nullptr) timer_->add_duration(phase_, PhaseTimer::Clock::now() - start_time_);
  }

 private:
  PhaseTimer* timer_;
  Phase phase_;
  PhaseTimer::Clock::time_point start_time_;
};

// Returns function(), and adds its duration to `phase`.
template <class Function>
auto run_phase(PhaseTimer* timer, Phase phase, const Function& function) {
  const ScopedPhase scope(timer, phase);
  return function();
}

}  // namespace gbdt
