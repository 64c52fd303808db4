// The options of a loss, and their resolution from the boosting parameters and the labels.
#pragma once

#include <array>
#include <vector>

#include "loss/compiled.hpp"
#include "loss/label_gain.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

enum class AftDistribution : uint8_t { normal, logistic, extreme };
inline constexpr std::array<std::string_view, 3> kAftDistributionNames{"normal", "logistic",
                                                                       "extreme"};

// Loss parameters, shared by the training set and all evaluation sets.
struct LossOptions {
  std::vector<double> quantiles;
  std::vector<double> huber_deltas;  // one for each target
  double tweedie_power = 0;
  double min_std = 0;
  std::optional<AftDistribution> aft_distribution;
  double aft_scale = 0;
  LabelGain label_gain;
  GradientFunction gradient_function;
  CompiledLossCallback compiled_callback;  // used if `gradient_function` is empty
  bool is_evaluated = false;               // whether compute_losses() will be called
};

// Each is the LossDescriptor::resolve_options of one loss.
LossOptions resolve_huber_options(const BoostingParameters& parameters,
                                  const LabelInfo& label_info);
LossOptions resolve_quantile_options(const BoostingParameters& parameters,
                                     const LabelInfo& label_info);
LossOptions resolve_tweedie_options(const BoostingParameters& parameters,
                                    const LabelInfo& label_info);
LossOptions resolve_gaussian_options(const BoostingParameters& parameters,
                                     const LabelInfo& label_info);
LossOptions resolve_aft_options(const BoostingParameters& parameters, const LabelInfo& label_info);
LossOptions resolve_ranking_options(const BoostingParameters& parameters,
                                    const LabelInfo& label_info);

// Estimates the standard deviation of the labels of `output` from their median absolute deviation.
// The result is positive even if all labels are equal.
double compute_robust_std(const LabelInfo& label_info, size_t output = 0);

}  // namespace gbdt
