// The properties of an ensemble from which an engine is selected and compiled.
//
// The ConditionIndex takes a pass over every split, and can be larger than the ensemble. It is
// therefore built on demand, shared by selection and compilation, and freed with this short-lived
// object. Each thread needs a separate instance.
#pragma once

#include <memory>

#include "model/model.hpp"
#include "predict/cost_model.hpp"

namespace gbdt {

class ConditionIndex;

class EnsembleAnalysis {
 public:
  // `slot_count` is that of the model. The other arguments must outlive this object.
  EnsembleAnalysis(const EnsembleNode& ensemble, size_t slot_count,
                   const InferenceCostModel& cost_model)
      : ensemble_(ensemble), slot_count_(slot_count), cost_model_(cost_model) {}

  const EnsembleNode& ensemble() const { return ensemble_; }
  size_t slot_count() const { return slot_count_; }
  const InferenceCostModel& cost_model() const { return cost_model_; }

  // Whether there are more than `max_count` distinct thresholds. Counting stops at that limit.
  bool exceeds_threshold_count(size_t max_count) const;
  const ConditionIndex& get_conditions() const;
  void free_conditions() { conditions_.reset(); }

 private:
  const EnsembleNode& ensemble_;
  size_t slot_count_;
  const InferenceCostModel& cost_model_;
  mutable std::shared_ptr<const ConditionIndex> conditions_;
};

}  // namespace gbdt
