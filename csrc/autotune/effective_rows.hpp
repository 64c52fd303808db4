// The effective sample size of the labels, which is below the row count for imbalanced or
// heavy-tailed targets.
#pragma once

#include "loss/objective.hpp"

namespace gbdt {

// Returns the row count divided by the effective sample size; at least 1. That size is Kish's
// formula on the absolute gradients at the base scores: about the row count for a normal target or
// balanced classes, and about six times the row count of a rare class. Collective.
double compute_imbalance_ratio(const Objective& objective, const LabelInfo& label_info,
                               ThreadPool& pool);

}  // namespace gbdt
