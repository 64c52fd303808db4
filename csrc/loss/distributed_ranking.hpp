// Runs a ranking loss on a cluster, where the rows of a query may be on several workers.
#pragma once

#include <functional>
#include <memory>

#include "loss/loss.hpp"

namespace gbdt {

using LossFactory = std::function<std::unique_ptr<Loss>(const LabelInfo&)>;

// Returns make_loss(label_info) in a single process. On a cluster, each worker evaluates
// that loss on complete copies of the queries of which it has a row. Only the scores of queries
// that span workers are exchanged in each round. Collective.
std::unique_ptr<Loss> make_loss_on_complete_queries(const LabelInfo& label_info,
                                                    const LossFactory& make_loss);

}  // namespace gbdt
