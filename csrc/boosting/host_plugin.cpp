#include "boosting/host_plugin.hpp"

#include "boosting/plugins/gradient_sketch.hpp"
#include "boosting/plugins/ordered_boosting.hpp"
#include "boosting/plugins/quantile_leaf_updater.hpp"
#include "runtime/error.hpp"

namespace gbdt {

std::unique_ptr<HostPlugin> make_host_plugin(const HostPluginInputs& inputs) {
  if (inputs.parameters.sketch_size) {
    return std::make_unique<GradientSketch>(dynamic_cast<const SoftmaxLoss&>(inputs.loss),
                                            inputs.config, inputs.base_score);
  }
  const bool has_quantile_leaves = inputs.loss.get_leaf_quantile(0).has_value();
  if (inputs.parameters.ordered_boosting) {
    if (inputs.is_warm_start)
      throw_input_error(ErrorArgument{"ordered_boosting"}, " cannot be used with warm_start");
    if (has_quantile_leaves || inputs.loss.traits().has_row_dependencies) {
      throw_input_error(ErrorArgument{"ordered_boosting"},
                        " cannot be used with absolute, Huber, quantile, Cox or ranking losses");
    }
    return std::make_unique<OrderedBoosting>(inputs.loss, inputs.initial_scores,
                                             inputs.base_score.mean_hessians, inputs.seed);
  }
  if (!has_quantile_leaves) return nullptr;
  return std::make_unique<QuantileLeafUpdater>(inputs.loss, inputs.config);
}

}  // namespace gbdt
