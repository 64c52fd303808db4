#include "loss/registry.hpp"

#include <array>
#include <cmath>

#include "loss/aft.hpp"
#include "loss/cox.hpp"
#include "loss/distributed_ranking.hpp"
#include "loss/gaussian.hpp"
#include "loss/pointwise.hpp"
#include "loss/ranking.hpp"
#include "loss/softmax.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Sums of squares of labels must stay finite.
constexpr double kMaxLabelMagnitude = 1e100;
constexpr LabelDomain kReal{-kMaxLabelMagnitude, kMaxLabelMagnitude, "between -1e100 and 1e100"};
constexpr LabelDomain kNonNegative{0, kMaxLabelMagnitude, "between 0 and 1e100"};
constexpr LabelDomain kPositive{1e-300, kMaxLabelMagnitude, "above 0 and at most 1e100"};
constexpr LabelDomain kProbability{0, 1, "between 0 and 1"};
constexpr LabelDomain kTimeBound{0, std::numeric_limits<double>::infinity(), "at least 0"};

constexpr bool kHeavyTailed = true;

template <PointwiseFormula Formula, LinkKind Link, bool IsHeavyTailed = false>
std::unique_ptr<Loss> make_pointwise(const LabelInfo& label_info, const LossOptions& options) {
  const std::vector<double> parameters =
      Formula == PointwiseFormula::huber
          ? options.huber_deltas
          : std::vector{Formula == PointwiseFormula::tweedie ? options.tweedie_power : 0.5};
  return std::make_unique<PointwiseLoss>(
      label_info,
      LossTraits{
          .output_count = label_info.labels.size(), .link = Link, .is_heavy_tailed = IsHeavyTailed},
      Formula, parameters);
}

std::unique_ptr<Loss> make_quantile(const LabelInfo& label_info, const LossOptions& options) {
  const size_t quantile_count = options.quantiles.size();
  if (quantile_count > 1 && label_info.labels.size() > 1)
    throw_input_error("multiple quantiles require a single target, but y has ",
                      label_info.labels.size(), " columns");
  const LossTraits traits{std::max(quantile_count, label_info.labels.size()),
                          quantile_count > 1 ? LinkKind::sorted : LinkKind::identity};
  return std::make_unique<PointwiseLoss>(label_info, traits, PointwiseFormula::quantile,
                                         options.quantiles);
}

// Binary classification has one output, multiclass one per class, and multilabel one per label. A
// `class_count` of 0 means that the labels are probabilities.
LossTraits get_classifier_traits(const LabelInfo& label_info) {
  if (label_info.class_count == 0 && label_info.labels.size() > 1)
    return {label_info.labels.size(), LinkKind::softmax};
  if (label_info.labels.size() > 1) return {label_info.labels.size(), LinkKind::sigmoid};
  if (label_info.class_count == 0 || label_info.class_count == 2) return {1, LinkKind::two_classes};
  return {label_info.class_count, LinkKind::softmax};
}

std::unique_ptr<Loss> make_log_loss(const LabelInfo& label_info, const LossOptions& /*options*/) {
  const LossTraits traits = get_classifier_traits(label_info);
  if (traits.link == LinkKind::softmax) return std::make_unique<SoftmaxLoss>(label_info, traits);
  return std::make_unique<PointwiseLoss>(label_info, traits, PointwiseFormula::logistic);
}

std::unique_ptr<Loss> make_custom(const LabelInfo& label_info, const LossOptions& options) {
  const LossTraits traits = label_info.class_count > 0
                                ? get_classifier_traits(label_info)
                                : LossTraits{.output_count = label_info.labels.size(),
                                             .link = LinkKind::identity,
                                             .is_heavy_tailed = true};
  if (!options.gradient_function)
    return make_compiled_loss(label_info, traits, options.compiled_callback, options.is_evaluated);
  return std::make_unique<CustomLoss>(label_info, traits, options.gradient_function,
                                      options.is_evaluated);
}

std::unique_ptr<Loss> make_gaussian(const LabelInfo& label_info, const LossOptions& options) {
  return std::make_unique<GaussianLoss>(label_info, options.min_std);
}

std::unique_ptr<Loss> make_cox(const LabelInfo& label_info, const LossOptions& /*options*/) {
  return std::make_unique<CoxLoss>(label_info);
}

std::unique_ptr<Loss> make_aft(const LabelInfo& label_info, const LossOptions& options) {
  return std::make_unique<AftLoss>(
      label_info, options.aft_distribution.value_or(AftDistribution::normal), options.aft_scale);
}

template <PairWeight Weight>
std::unique_ptr<Loss> make_ranking(const LabelInfo& label_info, const LossOptions& options) {
  return make_loss_on_complete_queries(label_info, [&](const LabelInfo& complete_queries) {
    return std::make_unique<RankingLoss>(complete_queries, Weight, options.label_gain);
  });
}

std::vector<double> get_aft_scale(const LossOptions& options) { return {options.aft_scale}; }
std::vector<double> get_huber_deltas(const LossOptions& options) { return options.huber_deltas; }
std::vector<double> get_quantiles(const LossOptions& options) { return options.quantiles; }
std::vector<double> get_tweedie_power(const LossOptions& options) {
  return {options.tweedie_power};
}

// The first entry of each task is its default.
constexpr auto kLosses = std::to_array<LossDescriptor>({
    {.name = "squared_error",
     .metric_name = "mse",
     .label_domain = kReal,
     .supports_distributed = true,
     .make_loss =
         make_pointwise<PointwiseFormula::squared_error, LinkKind::identity, kHeavyTailed>},
    {.name = "absolute_error",
     .metric_name = "mae",
     .metric_factor = 2,
     .label_domain = kReal,
     .make_loss = make_pointwise<PointwiseFormula::quantile, LinkKind::identity>},
    {.name = "huber",
     .metric_name = "huber",
     .label_domain = kReal,
     .parameter = LossParameter{"huber_delta", get_huber_deltas},
     .resolve_options = resolve_huber_options,
     .make_loss = make_pointwise<PointwiseFormula::huber, LinkKind::identity>},
    {.name = "quantile",
     .metric_name = "pinball",
     .label_domain = kReal,
     .prediction_kind = PredictionKind::quantiles,
     .parameter = LossParameter{"quantile", get_quantiles},
     .resolve_options = resolve_quantile_options,
     .make_loss = make_quantile},
    {.name = "poisson",
     .metric_name = "poisson_deviance",
     .label_domain = kNonNegative,
     .supports_distributed = true,
     .make_loss = make_pointwise<PointwiseFormula::poisson, LinkKind::exp, kHeavyTailed>},
    {.name = "gamma",
     .metric_name = "gamma_deviance",
     .label_domain = kPositive,
     .supports_distributed = true,
     .make_loss = make_pointwise<PointwiseFormula::gamma, LinkKind::exp, kHeavyTailed>},
    {.name = "tweedie",
     .metric_name = "tweedie_deviance",
     .label_domain = kNonNegative,
     .supports_distributed = true,
     .parameter = LossParameter{"tweedie_power", get_tweedie_power},
     .resolve_options = resolve_tweedie_options,
     .make_loss = make_pointwise<PointwiseFormula::tweedie, LinkKind::exp, kHeavyTailed>},
    {.name = "cross_entropy",
     .metric_name = "log_loss",
     .label_domain = kProbability,
     .supports_distributed = true,
     .make_loss = make_pointwise<PointwiseFormula::logistic, LinkKind::sigmoid>},
    {.name = "gaussian",
     .metric_name = "gaussian_nll",
     .label_kind = LabelKind::single_target,
     .label_domain = kReal,
     .prediction_kind = PredictionKind::mean_and_std,
     .resolve_options = resolve_gaussian_options,
     .make_loss = make_gaussian},
    {.name = "cox",
     .metric_name = "cox_nll",
     .label_kind = LabelKind::survival,
     .label_domain = kReal,
     .prediction_kind = PredictionKind::relative_score,
     .make_loss = make_cox},
    {.name = "aft",
     .metric_name = "aft_nll",
     .label_kind = LabelKind::interval,
     .label_domain = kTimeBound,
     .prediction_kind = PredictionKind::survival_time,
     .supports_distributed = true,
     .parameter = LossParameter{"aft_scale", get_aft_scale},
     .resolve_options = resolve_aft_options,
     .make_loss = make_aft},
    {.name = "custom",
     .metric_name = "loss_change",
     .label_domain = kReal,
     .is_custom = true,
     .make_loss = make_custom},
    {.name = "log_loss",
     .task = Task::classification,
     .metric_name = "log_loss",
     .label_domain = kNonNegative,
     .supports_distributed = true,
     .make_loss = make_log_loss},
    {.name = "cross_entropy",
     .task = Task::classification,
     .metric_name = "log_loss",
     .label_kind = LabelKind::class_probabilities,
     .label_domain = kProbability,
     .supports_distributed = true,
     .make_loss = make_log_loss},
    {.name = "custom",
     .task = Task::classification,
     .metric_name = "loss_change",
     .label_domain = kNonNegative,
     .is_custom = true,
     .make_loss = make_custom},
    {.name = "lambdarank",
     .task = Task::ranking,
     .metric_name = "ndcg@10",
     .label_kind = LabelKind::single_target,
     .label_domain = kReal,
     .prediction_kind = PredictionKind::relative_score,
     .supports_distributed = true,
     .resolve_options = resolve_ranking_options,
     .make_loss = make_ranking<PairWeight::ndcg>},
    {.name = "pairwise",
     .task = Task::ranking,
     .metric_name = "ndcg@10",
     .label_kind = LabelKind::single_target,
     .label_domain = kReal,
     .prediction_kind = PredictionKind::relative_score,
     .supports_distributed = true,
     .resolve_options = resolve_ranking_options,
     .make_loss = make_ranking<PairWeight::uniform>},
    {.name = "map",
     .task = Task::ranking,
     .metric_name = "map",
     .label_kind = LabelKind::single_target,
     .label_domain = kReal,
     .prediction_kind = PredictionKind::relative_score,
     .supports_distributed = true,
     .resolve_options = resolve_ranking_options,
     .make_loss = make_ranking<PairWeight::average_precision>},
});

void check_event_indicators(const Column& events, size_t row_count,
                            std::string_view argument_name) {
  for_each_value<double>(events, row_count, [&](size_t row, double event) {
    if (event != 0 && event != 1)
      throw_input_error(ErrorArgument{argument_name}, " has the event indicator ", event,
                        " in row ", ErrorRow{row}, ": its second column must be 0 or 1");
  });
}

void check_intervals(const std::vector<Column>& labels, size_t row_count,
                     std::string_view argument_name) {
  for_each_value<double>(labels[0], row_count, [&](size_t row, double lower) {
    const double upper = labels[1][row];
    if (lower <= upper && upper > 0 && std::isfinite(lower)) return;
    throw_input_error(
        ErrorArgument{argument_name}, " has the bounds ", lower, " and ", upper, " in row ",
        ErrorRow{row},
        ": the lower bound must be finite, and the upper bound positive and not below it");
  });
}

void check_probability_sums(const std::vector<Column>& labels, size_t row_count,
                            std::string_view argument_name) {
  std::vector<double> probability_sums(row_count);
  for (const Column& column : labels) {
    for_each_value<double>(column, row_count, [&](size_t row, double probability) {
      probability_sums[row] += probability;
    });
  }
  for (size_t row = 0; row < row_count; ++row) {
    if (std::abs(probability_sums[row] - 1) > 1e-4)
      throw_input_error(ErrorArgument{argument_name}, " sums to ", probability_sums[row],
                        " in row ", ErrorRow{row}, ", but class probabilities must sum to 1");
  }
}

}  // namespace

std::span<const LossDescriptor> get_losses() { return kLosses; }

const LossDescriptor* try_find_loss(std::string_view name, Task task) {
  for (const LossDescriptor& descriptor : kLosses) {
    if (descriptor.task == task && (descriptor.name == name || name == "auto")) return &descriptor;
  }
  return nullptr;
}

const LossDescriptor& find_loss(std::string_view name, Task task) {
  if (const LossDescriptor* descriptor = try_find_loss(name, task)) return *descriptor;
  std::string choices;
  for (const LossDescriptor& descriptor : get_losses()) {
    if (descriptor.task != task) continue;
    choices += concat(choices.empty() ? "" : ", ",
                      descriptor.is_custom ? "or a function" : concat("'", descriptor.name, "'"));
  }
  constexpr std::array kEstimatorNames{"regressor", "classifier", "ranker"};
  throw_input_error(ErrorArgument{"loss"}, "='", name, "' is not a loss for a ",
                    kEstimatorNames[static_cast<size_t>(task)], ": choose from ", choices);
}

void check_labels(const LossDescriptor& descriptor, const std::vector<Column>& labels,
                  size_t row_count, std::string_view argument_name) {
  switch (descriptor.label_kind) {
    case LabelKind::targets:
      break;
    case LabelKind::single_target:
      if (labels.size() != 1)
        throw_input_error(ErrorArgument{"loss"}, "='", descriptor.name,
                          "' requires a single target, but ", argument_name, " has ", labels.size(),
                          " columns");
      break;
    case LabelKind::survival:
      if (labels.size() != 2)
        throw_input_error("for loss='", descriptor.name, "', ", argument_name,
                          " must have 2 columns, the time and the event indicator, but has ",
                          labels.size());
      check_event_indicators(labels[1], row_count, argument_name);
      break;
    case LabelKind::interval:
      if (labels.size() != 2)
        throw_input_error(
            "for loss='", descriptor.name, "', ", argument_name,
            " must have 2 columns, the lower and the upper bound of the time, but has ",
            labels.size());
      check_intervals(labels, row_count, argument_name);
      break;
    case LabelKind::class_probabilities:
      if (labels.size() > 1) check_probability_sums(labels, row_count, argument_name);
      break;
  }
}

}  // namespace gbdt
