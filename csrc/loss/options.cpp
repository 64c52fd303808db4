#include "loss/options.hpp"

#include <algorithm>
#include <cmath>

#include "loss/weighted_quantile.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

std::vector<double> parse_quantiles(const ParameterValue& value) {
  std::vector<double> quantiles;
  for (const ScalarValue& scalar : get_scalar_values(value, "quantile")) {
    const double* quantile = std::get_if<double>(&scalar);
    if (quantile == nullptr || !(*quantile > 0 && *quantile < 1))
      throw_input_error(ErrorArgument{"quantile"}, " must be in (0, 1), not ",
                        format_value(scalar));
    if (!quantiles.empty() && *quantile <= quantiles.back())
      throw_input_error(ErrorArgument{"quantile"}, " must be strictly increasing, but ",
                        format_shortest(*quantile), " follows ", format_shortest(quantiles.back()));
    quantiles.push_back(*quantile);
  }
  if (quantiles.empty())
    throw_input_error(
        ErrorArgument{"loss"},
        "='quantile' requires the quantile parameter: a number in (0, 1), or a list of such "
        "numbers");
  return quantiles;
}

}  // namespace

LossOptions resolve_huber_options(const BoostingParameters& parameters,
                                  const LabelInfo& label_info) {
  LossOptions options;
  for (size_t k = 0; k < label_info.labels.size(); ++k) {
    options.huber_deltas.push_back(parameters.huber_delta
                                       ? *parameters.huber_delta
                                       : 1.345 * compute_robust_std(label_info, k));
  }
  return options;
}

LossOptions resolve_quantile_options(const BoostingParameters& parameters,
                                     const LabelInfo& /*label_info*/) {
  LossOptions options;
  options.quantiles = parse_quantiles(parameters.quantile);
  return options;
}

LossOptions resolve_tweedie_options(const BoostingParameters& parameters,
                                    const LabelInfo& /*label_info*/) {
  LossOptions options;
  options.tweedie_power = parameters.tweedie_power.value_or(1.5);
  return options;
}

LossOptions resolve_gaussian_options(const BoostingParameters& /*parameters*/,
                                     const LabelInfo& label_info) {
  LossOptions options;
  options.min_std = 1e-6 * compute_robust_std(label_info);
  return options;
}

LossOptions resolve_aft_options(const BoostingParameters& parameters,
                                const LabelInfo& /*label_info*/) {
  LossOptions options;
  const auto* name =
      std::ranges::find(kAftDistributionNames, parameters.aft_distribution.value_or("normal"));
  options.aft_distribution = static_cast<AftDistribution>(name - kAftDistributionNames.begin());
  options.aft_scale = parameters.aft_scale.value_or(1);
  return options;
}

LossOptions resolve_ranking_options(const BoostingParameters& parameters,
                                    const LabelInfo& label_info) {
  LossOptions options;
  options.label_gain = resolve_label_gain(parameters.label_gain, label_info);
  return options;
}

double compute_robust_std(const LabelInfo& label_info, size_t output) {
  const std::vector<WeightedValue> labels = get_weighted_labels(label_info, output);
  std::vector<WeightedValue> scratch = labels;
  const double median = compute_weighted_quantile(scratch, 0.5);
  scratch.clear();
  for (const auto [value, weight] : labels) {
    if (value != median) scratch.push_back({std::abs(value - median), weight});
  }
  constexpr double kMadToStd = 1.4826;  // for a normal distribution
  if (scratch.empty()) return median != 0 ? std::abs(median) : 1;
  return kMadToStd * compute_weighted_quantile(scratch, 0.5);
}

}  // namespace gbdt
