#include "loss/objective.hpp"

#include "runtime/error.hpp"

namespace gbdt {
namespace {

std::string join_numbers(std::span<const double> numbers) {
  std::string text;
  for (const double number : numbers)
    text += concat(text.empty() ? "" : ",", format_shortest(number));
  return text;
}

}  // namespace

LossOptions make_loss_options(const LossDescriptor& descriptor,
                              const BoostingParameters& parameters, const LabelInfo& label_info) {
  if (descriptor.task != Task::ranking && parameters.label_gain != BoostingParameters().label_gain)
    throw_input_error(ErrorArgument{"label_gain"}, " has no effect unless the task is ranking");
  if (descriptor.resolve_options == nullptr) return {};
  return descriptor.resolve_options(parameters, label_info);
}

std::vector<MetadataEntry> make_objective_metadata(const Objective& objective) {
  std::vector<MetadataEntry> entries{{"loss", std::string(objective.descriptor.name)}};
  if (const std::optional<LossParameter>& parameter = objective.descriptor.parameter)
    entries.push_back(
        {std::string(parameter->name), join_numbers(parameter->get_values(objective.options))});
  const LossOptions& options = objective.options;
  if (options.aft_distribution) {
    entries.push_back(
        {"aft_distribution",
         std::string(kAftDistributionNames[static_cast<size_t>(*options.aft_distribution)])});
  }
  if (options.label_gain.kind == LabelGain::Kind::linear)
    entries.push_back({"label_gain", "linear"});
  if (options.label_gain.kind == LabelGain::Kind::table)
    entries.push_back({"label_gain", concat("[", join_numbers(options.label_gain.table), "]")});
  return entries;
}

}  // namespace gbdt
