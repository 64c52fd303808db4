// Evaluates on a cluster the metrics that compare rows with each other, such as AUC and NDCG.
#pragma once

#include "metric/registry.hpp"

namespace gbdt {

// Returns a function that gathers the labels and predictions of all workers, in their global order,
// and passes them to `function`. Its result therefore equals that of a single process.
Metric::Function make_gathering_function(Metric::Function function);

}  // namespace gbdt
