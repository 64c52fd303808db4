#include "predict/engines/ensemble_analysis.hpp"

#include <limits>

#include "predict/engines/condition_index.hpp"

namespace gbdt {

bool EnsembleAnalysis::exceeds_threshold_count(size_t max_count) const {
  if (!conditions_ || !conditions_->is_complete())
    conditions_ = std::make_shared<ConditionIndex>(ensemble_, max_count);
  return conditions_->threshold_count() > max_count;
}

const ConditionIndex& EnsembleAnalysis::get_conditions() const {
  if (!conditions_ || !conditions_->is_complete())
    conditions_ = std::make_shared<ConditionIndex>(ensemble_, std::numeric_limits<size_t>::max());
  return *conditions_;
}

}  // namespace gbdt
