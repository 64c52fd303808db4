#include "runtime/phase_timer.hpp"

namespace gbdt {

std::vector<std::pair<std::string_view, double>> PhaseTimer::get_phase_seconds() const {
  static constexpr std::array<std::string_view, kPhaseCount> kNames{
      "binning",     "duplicate detection", "booster setup",
      "gradients",   "row partitioning",    "histograms and splits",
      "leaf values", "score updates",       "metrics"};
  std::vector<std::pair<std::string_view, double>> phase_seconds;
  for (size_t i = 0; i < kPhaseCount; ++i) {
    const std::chrono::duration<double> seconds = Clock::duration(ticks_[i].load());
    phase_seconds.emplace_back(kNames[i], seconds.count());
  }
  return phase_seconds;
}

}  // namespace gbdt
