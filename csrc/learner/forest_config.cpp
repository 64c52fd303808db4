#include "learner/forest_config.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "params/feature_constraints.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxDrawsPerUnit = 100;

// Returns an integer `value` unchanged, and converts a float to that fraction of `total_count`.
size_t resolve_count(const ParameterValue& value, const char* name, size_t total_count,
                     int64_t min_count, double (*round)(double), double max_fraction = 1) {
  const auto* count = std::get_if<int64_t>(&value);
  const auto* fraction = std::get_if<double>(&value);
  if (count != nullptr && *count >= min_count) return *count;
  if (fraction != nullptr && *fraction > 0 && *fraction <= max_fraction) {
    return std::max<size_t>(
        min_count, static_cast<size_t>(round(*fraction * static_cast<double>(total_count))));
  }
  throw_input_error(ErrorArgument{name}, " must be an integer from ", min_count,
                    " or a fraction in (0, ", max_fraction, "], not ", format_value(value));
}

size_t resolve_max_features(const ParameterValue& value, size_t column_count) {
  if (value == ParameterValue()) return column_count;
  if (value == ParameterValue(std::string("sqrt")))
    return static_cast<size_t>(std::sqrt(column_count));
  if (value == ParameterValue(std::string("log2")))
    return std::max<size_t>(std::bit_width(column_count) - 1, 1);
  if (std::holds_alternative<std::string>(value)) {
    throw_input_error(ErrorArgument{"max_features"},
                      " must be 'sqrt', 'log2', None or a number, not ", format_value(value));
  }
  return std::min(resolve_count(value, "max_features", column_count, 1, std::floor), column_count);
}

// The size of each tree's bootstrap sample, or 0 without a bootstrap.
size_t resolve_draw_count(const ForestParameters& parameters, size_t unit_count) {
  const auto require_bootstrap = [&](bool is_set, const char* name) {
    if (is_set && !parameters.bootstrap)
      throw_input_error(ErrorArgument{name},
                        " needs bootstrap=True: otherwise every tree is trained on all rows");
  };
  require_bootstrap(parameters.max_samples != ParameterValue(), "max_samples");
  require_bootstrap(parameters.computes_oob || parameters.oob_importance,
                    parameters.computes_oob ? "oob_score" : "oob_importance");
  if (parameters.max_samples == ParameterValue()) return parameters.bootstrap ? unit_count : 0;
  const size_t draw_count = resolve_count(parameters.max_samples, "max_samples", unit_count, 1,
                                          std::floor, kMaxDrawsPerUnit);
  if (draw_count > kMaxDrawsPerUnit * unit_count) {
    throw_input_error(ErrorArgument{"max_samples"}, " must be at most ",
                      kMaxDrawsPerUnit * unit_count, " (", kMaxDrawsPerUnit,
                      " times the number of rows or groups), not ", draw_count);
  }
  return draw_count;
}

// The sample weights. With balanced_subsample, each is divided by the size of its row's class.
std::vector<double> compute_row_weights(const ForestParameters& parameters,
                                        const ForestDataset& dataset) {
  const std::span<const double> sample_weights = dataset.label_info().weights.span();
  std::vector<double> weights(sample_weights.begin(), sample_weights.end());
  if (!parameters.balanced_subsample) return weights;
  weights.resize(dataset.row_count(), 1);
  std::vector<double> class_sizes(dataset.output_count());
  for (size_t row = 0; row < weights.size(); ++row) ++class_sizes[dataset.get_class(row)];
  for (size_t row = 0; row < weights.size(); ++row)
    weights[row] /= class_sizes[dataset.get_class(row)];
  return weights;
}

BagSampler make_bag_sampler(const ForestParameters& parameters, const ForestDataset& dataset) {
  const RowGroups& groups = dataset.groups();
  const size_t row_count = dataset.row_count();
  const size_t unit_count = groups.size() > 0 ? groups.size() : row_count;
  // The user does not see inferred groups, so with them max_samples still counts rows.
  const size_t draw_count =
      groups.is_inferred
          ? ceil_div(resolve_draw_count(parameters, row_count) * unit_count, row_count)
          : resolve_draw_count(parameters, unit_count);
  return {unit_count, draw_count,
          compute_sampling_weights(compute_row_weights(parameters, dataset), groups)};
}

struct CriterionDescriptor {
  std::string_view name;
  Criterion criterion = Criterion::squared_error;
  bool is_for_classification = false;
  std::string_view loss_name = "auto";  // the loss whose label domain applies
};

constexpr auto kCriteria = std::to_array<CriterionDescriptor>({
    {.name = "gini", .is_for_classification = true},
    {.name = "entropy", .criterion = Criterion::entropy, .is_for_classification = true},
    {.name = "log_loss", .criterion = Criterion::entropy, .is_for_classification = true},
    {.name = "squared_error"},
    {.name = "friedman_mse"},
    {.name = "poisson", .criterion = Criterion::poisson, .loss_name = "poisson"},
});

const CriterionDescriptor& find_criterion(std::string_view name) {
  for (const CriterionDescriptor& descriptor : kCriteria) {
    if (descriptor.name == name) return descriptor;
  }
  throw_input_error("unknown criterion '", name, "'");
}

CartSplitConfig resolve_split_config(const ForestParameters& parameters, const TrainingInput& input,
                                     const ForestDataset& dataset) {
  const size_t row_count = dataset.row_count();
  // min_impurity_decrease is a mean over the targets, whereas a gain is a sum over them.
  const size_t target_count = input.class_names.labels.empty()
                                  ? dataset.output_count()
                                  : std::max<size_t>(input.class_names.class_counts.size(), 1);
  return {.criterion = find_criterion(parameters.criterion).criterion,
          .columns_per_node =
              resolve_max_features(parameters.max_features, dataset.schema().columns.size()),
          .uses_random_splits = parameters.random_cuts,
          .min_samples_split = resolve_count(parameters.min_samples_split, "min_samples_split",
                                             row_count, 2, std::ceil),
          .min_samples_leaf = std::min(resolve_count(parameters.min_samples_leaf,
                                                     "min_samples_leaf", row_count, 1, std::ceil),
                                       row_count),
          .min_leaf_weight_fraction = parameters.min_weight_fraction_leaf,
          .min_gain = parameters.min_impurity_decrease * static_cast<double>(target_count)};
}

}  // namespace

const LossDescriptor& get_forest_loss(const ForestParameters& parameters,
                                      const TrainingInput& input) {
  const bool is_classifier = !input.class_names.labels.empty();
  const CriterionDescriptor& criterion = find_criterion(parameters.criterion);
  if (is_classifier != criterion.is_for_classification) {
    throw_input_error(ErrorArgument{"criterion"}, " must be ",
                      is_classifier ? "'gini', 'entropy' or 'log_loss'"
                                    : "'squared_error', 'friedman_mse' or 'poisson'",
                      ", not '", parameters.criterion, "'");
  }
  return find_loss(criterion.loss_name, input.task);
}

ForestConfig resolve_forest_config(const ForestParameters& parameters, const TrainingInput& input,
                                   const ForestDataset& dataset) {
  const CartSplitConfig split_config = resolve_split_config(parameters, input, dataset);
  const TreeLimits limits{
      .max_leaves = static_cast<size_t>(parameters.max_leaf_nodes.value_or(TreeLimits::kUnlimited)),
      .max_depth = static_cast<size_t>(parameters.max_depth.value_or(TreeLimits::kUnlimited)),
      .min_leaf_rows = static_cast<int64_t>(split_config.min_samples_leaf)};
  ForestConfig config{.tree = {.split_config = split_config,
                               .limits = limits,
                               .monotone_directions = parse_monotonic_constraints(
                                   dataset.schema(), parameters.monotonic_cst),
                               .uses_hard_voting = parameters.voting == "hard"}};
  if (!config.tree.monotone_directions.empty() &&
      dataset.output_count() != (dataset.has_class_labels() ? 2 : 1))
    throw_input_error(ErrorArgument{"monotonic_cst"}, " needs two classes or a single target");
  if (!dataset.has_class_labels() &&
      (config.tree.uses_hard_voting || parameters.balanced_subsample)) {
    throw_input_error(ErrorArgument{parameters.balanced_subsample ? "class_weight" : "voting"},
                      parameters.balanced_subsample ? "='balanced_subsample'" : "='hard'",
                      " needs a single target");
  }
  config.sampler = make_bag_sampler(parameters, dataset);
  return config;
}

}  // namespace gbdt
