#include "boosting/early_stopping.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/assert.hpp"
#include "runtime/error.hpp"

namespace gbdt {

bool requests_holdout(const BoostingParameters& parameters) {
  return parameters.early_stopping.value_or(parameters.n_iter_no_change ||
                                            parameters.validation_fraction);
}

size_t get_early_stopping_rounds(const BoostingParameters& parameters) {
  constexpr int64_t kDefaultEarlyStoppingRounds = 20;
  return parameters.n_iter_no_change.value_or(kDefaultEarlyStoppingRounds);
}

EarlyStopping::EarlyStopping(size_t early_stopping_rounds, const Metric& metric, size_t round,
                             double metric_value)
    : early_stopping_rounds_(early_stopping_rounds),
      sign_(metric.higher_is_better ? -1 : 1),
      best_{round, sign_ * metric_value},
      last_improvement_(best_),
      initial_loss_(best_.loss) {
  if (std::isnan(metric_value)) {
    throw_input_error(
        ErrorArgument{"metric"}, " '", metric.name,
        "' is NaN on the validation set, so early stopping cannot use it. Check that the "
        "validation set contains every class");
  }
}

// A round counts as an improvement only if it has a split and lowers the loss by more than a
// tolerance. The tolerance is relative to the smaller of the loss and the total improvement so far,
// because a few rows may dominate either one.
bool EarlyStopping::should_stop(size_t round, double metric_value, bool has_split) {
  GBDT_ASSERT(round > last_improvement_.round);
  const RoundLoss current{round, sign_ * metric_value};
  if (current.loss < best_.loss) best_ = current;
  const double tolerance =
      1e-6 * std::min(std::abs(current.loss), initial_loss_ - last_improvement_.loss);
  if (has_split && current.loss < last_improvement_.loss - tolerance) last_improvement_ = current;
  return round - last_improvement_.round >= early_stopping_rounds_;
}

}  // namespace gbdt
