#include "loss/label_gain.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/error.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

// Larger labels are counts or amounts, whose exponentials would leave one row with all the gain.
constexpr double kMaxGrade = 100;

double compute_power_of_two(double exponent) {
  constexpr double kUnderflowExponent = -1100;
  if (exponent < kUnderflowExponent) return 0;
  const double integer_part = std::floor(exponent);
  const double fraction =
      exponent == integer_part ? 1 : portable_exp((exponent - integer_part) * std::numbers::ln2);
  return std::ldexp(fraction, static_cast<int>(integer_part));
}

double look_up_gain(std::span<const double> table, double label) {
  if (label < 0 || label >= static_cast<double>(table.size()) || label != std::floor(label)) {
    throw_input_error(ErrorArgument{"label_gain"},
                      " has the gains of the integer labels from 0 to ", table.size() - 1,
                      ", but a label is ", label);
  }
  return table[static_cast<size_t>(label)];
}

std::vector<double> parse_gain_table(const ParameterValue& value) {
  std::vector<double> table;
  for (const ScalarValue& scalar : get_scalar_values(value, "label_gain")) {
    double gain = -1;
    if (const auto* real = std::get_if<double>(&scalar)) gain = *real;
    if (const auto* integer = std::get_if<int64_t>(&scalar)) gain = static_cast<double>(*integer);
    if (!(gain >= 0 && std::isfinite(gain)))
      throw_input_error(ErrorArgument{"label_gain"}, " must have finite, non-negative gains, not ",
                        format_value(scalar));
    table.push_back(gain);
  }
  if (table.empty()) throw_input_error(ErrorArgument{"label_gain"}, " must not be empty");
  return table;
}

}  // namespace

void LabelGain::convert_labels(std::span<double> labels) const {
  if (labels.empty()) return;
  if (kind == Kind::table) {
    for (double& label : labels) label = look_up_gain(table, label);
  } else if (const double min_label = std::ranges::min(labels); min_label < 0) {
    for (double& label : labels) label -= min_label;
  }
  const double max_value = std::ranges::max(labels);
  if (kind == Kind::exponential) {
    const double max_exponent = std::floor(max_value);
    const double zero_power = compute_power_of_two(-max_exponent);
    for (double& label : labels) label = compute_power_of_two(label - max_exponent) - zero_power;
  } else if (max_value > 0) {
    const int max_exponent = std::ilogb(max_value);
    for (double& label : labels) label = std::ldexp(label, -max_exponent);
  }
}

LabelGain resolve_label_gain(const ParameterValue& value, const LabelInfo& label_info) {
  if (std::holds_alternative<ListValue>(value))
    return {.kind = LabelGain::Kind::table, .table = parse_gain_table(value)};
  const auto* name = std::get_if<std::string>(&value);
  if (name == nullptr || (*name != "auto" && *name != "exponential" && *name != "linear")) {
    throw_input_error(ErrorArgument{"label_gain"},
                      " must be 'auto', 'exponential', 'linear' or a list of gains, not ",
                      format_value(value));
  }
  if (*name != "auto")
    return {.kind = *name == "linear" ? LabelGain::Kind::linear : LabelGain::Kind::exponential};
  size_t non_grade_count = 0;
  for_each_value<double>(label_info.labels[0], label_info.row_count, [&](size_t, double label) {
    non_grade_count += label < 0 || label > kMaxGrade ? 1 : 0;
  });
  const bool has_grades = label_info.row_distribution.allreduce(non_grade_count) == 0;
  return {.kind = has_grades ? LabelGain::Kind::exponential : LabelGain::Kind::linear};
}

}  // namespace gbdt
