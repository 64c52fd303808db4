// The registry of losses: lookup by name and task, and validation of labels. Other code
// branches on the fields of LossDescriptor, never on the name of a loss.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "loss/loss.hpp"
#include "loss/options.hpp"

namespace gbdt {

enum class Task : uint8_t { regression, classification, ranking };

// The closed interval of valid labels. `description` is used in error messages.
struct LabelDomain {
  double low;
  double high;
  std::string_view description;
};

// What the label columns hold.
enum class LabelKind : uint8_t {
  targets,              // one target in each of any number of columns
  single_target,        // exactly one column
  survival,             // two columns: the time and the event indicator
  interval,             // two columns: the lower and the upper bound of a time
  class_probabilities,  // soft labels: one column for each class, or one for the positive class
};

// What the predictions of a model are.
enum class PredictionKind : uint8_t {
  point_estimate,  // of each target, or of each class probability
  quantiles,       // at the levels in the `quantile` parameter
  mean_and_std,    // of a single target
  survival_time,   // of which the labels are bounds
  relative_score,  // orders the rows, and is not on the scale of the labels
};

// A user parameter that belongs to one loss. Its resolved values are saved in the model metadata.
struct LossParameter {
  std::string_view name;
  std::vector<double> (*get_values)(const LossOptions& options);
};

struct LossDescriptor {
  std::string_view name;
  Task task = Task::regression;
  std::string_view metric_name;  // of the mean loss value
  double metric_factor = 1;      // converts the mean loss value to that metric
  LabelKind label_kind = LabelKind::targets;
  LabelDomain label_domain;
  PredictionKind prediction_kind = PredictionKind::point_estimate;
  bool is_custom = false;  // whether the user supplies the gradient function
  // Must be false if the loss or its options need a sort of all rows, or a user function.
  bool supports_distributed = false;
  std::optional<LossParameter> parameter = std::nullopt;
  // Null if the loss has no options.
  LossOptions (*resolve_options)(const BoostingParameters& parameters,
                                 const LabelInfo& label_info) = nullptr;
  std::unique_ptr<Loss> (*make_loss)(const LabelInfo& label_info, const LossOptions& options);
};

// Returns all losses. A name may occur once for each task.
std::span<const LossDescriptor> get_losses();

// The name "auto" selects the default loss of `task`, and "custom" a user-defined loss. Throws
// InputError for an unknown name.
const LossDescriptor& find_loss(std::string_view name, Task task);

// Like find_loss(), but returns null for an unknown name.
const LossDescriptor* try_find_loss(std::string_view name, Task task);

// Throws InputError if the number of label columns, or the combination of labels in a row, is
// invalid for the loss. `argument_name` is used in the error message.
void check_labels(const LossDescriptor& descriptor, const std::vector<Column>& labels,
                  size_t row_count, std::string_view argument_name);

}  // namespace gbdt
