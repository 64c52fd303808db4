// Training, and its parameters (gbdt_settings).
#include "c_api/handles.hpp"
#include "learner/gradient_boosting.hpp"
#include "learner/leaf_refit.hpp"
#include "learner/random_forest.hpp"
#include "params/value_parser.hpp"

using namespace gbdt;
using namespace gbdt::c_api;

struct gbdt_settings {
  gbdt_learner learner = GBDT_BOOSTING;
  // The parameters of a forest are applied in gbdt_train, because its defaults depend on the task.
  std::vector<std::pair<std::string, ParameterValue>> forest_values;
  BoostingParameters parameters;
  CompiledLossCallback loss;
  std::shared_ptr<const Predictor> init_predictor;
  std::vector<std::pair<std::string, gbdt_examples>> eval_sets;
  gbdt_round_callback round_callback = nullptr;
  void* round_context = nullptr;
};

namespace {

// Maps the distinct values to consecutive ids from 0. Returns nullopt if `values` is null.
std::optional<Column> make_id_column(const int64_t* values, InputTable& table) {
  if (values == nullptr) return std::nullopt;
  InputColumn column;
  column.values = {values, sizeof(int64_t), NumberType::i64};
  return Column::from_category_ids(
      keep_alive(table.owners, factorize_column(column, table.row_count).indices).data());
}

Schema make_label_schema(std::vector<Category> classes) {
  return {
      .has_column_names = true,
      .columns = {{.name = "labels", .is_categorical = true, .categories = std::move(classes)}}};
}

// Replaces the labels in `input` with class indices. If `label_schema` has no classes, infers them.
void encode_class_labels(const gbdt_examples& examples, std::string_view argument_name,
                         TrainingInput& input, Schema& label_schema) {
  const bool infers_classes = label_schema.columns[0].categories.empty();
  InputTable labels;
  labels.row_count = input.row_count();
  labels.columns.resize(1);
  if (examples.text_labels != nullptr) {
    labels.columns[0] = make_string_column(examples.text_labels, labels.row_count, labels.owners);
  } else {
    labels.columns[0].values = input.labels[0];
  }
  ThreadPool pool(1);
  const TableView ids =
      infers_classes
          ? infer_schema_and_encode(label_schema, labels, find_positive_weight_rows(input), pool)
          : apply_schema(label_schema, labels, pool);
  const std::vector<Category>& categories = label_schema.columns[0].categories;
  if (std::ranges::any_of(categories, [](const Category& category) {
        return std::holds_alternative<double>(category);
      }))
    throw_input_error(
        "the labels are not integers: use GBDT_REGRESSION, or loss=cross_entropy for "
        "probabilities");
  double* indices = keep_alive(input.table.owners, AlignedBuffer<double>(labels.row_count)).data();
  for_each_value<double>(ids.columns[0], labels.row_count, [&](size_t row, double id) {
    indices[row] = examples.weights != nullptr && examples.weights[row] == 0 ? 0 : id;
    if (!infers_classes && indices[row] == static_cast<double>(categories.size()))
      throw_input_error(argument_name, " row ", row, " has a label that no training row has",
                        argument_name == "training" ? " in the initial model" : "");
  });
  input.labels = {Column::from_values(indices)};
  input.class_count = categories.size();
  input.class_names.labels = categories;
}

TrainingInput make_training_input(const gbdt_examples& examples, std::string_view argument_name,
                                  Task task, std::string_view loss_name, Schema& label_schema) {
  TrainingInput input;
  input.table = require_non_null(examples.table, "gbdt_examples.table")->input;
  input.task = task;
  input.labels = make_column_views(examples.labels, std::max<size_t>(examples.label_columns, 1));
  if (examples.weights != nullptr) input.weights = Column::from_values(examples.weights);
  input.offsets = make_column_views(examples.offsets, 1);
  input.group_ids = make_id_column(examples.groups, input.table);
  input.query_ids = make_id_column(examples.queries, input.table);
  const LossDescriptor* loss = try_find_loss(loss_name, task);
  const bool has_soft_labels =
      loss != nullptr && loss->label_kind == LabelKind::class_probabilities;
  const bool has_class_labels =
      task == Task::classification && !has_soft_labels && examples.label_columns <= 1;
  if ((examples.labels == nullptr) == (examples.text_labels == nullptr) ||
      (examples.labels == nullptr && !has_class_labels))
    throw_input_error("gbdt_examples must set either labels or, for class labels, text_labels");
  if (has_class_labels) {
    encode_class_labels(examples, argument_name, input, label_schema);
  } else if (task == Task::classification) {
    input.class_count = has_soft_labels ? 0 : 2;
    for (int64_t k = 0; k < std::max<int64_t>(std::ssize(input.labels), 2); ++k)
      input.class_names.labels.emplace_back(k);
  }
  return input;
}

gbdt_settings& require_boosting(gbdt_settings* settings, const char* description) {
  if (require_non_null(settings, "settings")->learner != GBDT_BOOSTING)
    throw_input_error(description, " needs settings for GBDT_BOOSTING");
  return *settings;
}

bool report_round(const gbdt_settings& settings, const TrainingProgress& progress) {
  std::vector<gbdt_metric_value> metrics;
  metrics.reserve(progress.history.size());
  for (const MetricHistory& history : progress.history)
    metrics.push_back(
        {history.dataset_name.c_str(), history.metric_name.c_str(), history.values.back()});
  return settings.round_callback(progress.round_count, metrics.data(), metrics.size(),
                                 settings.round_context) != 0;
}

Model train_booster_on_examples(Task task, const gbdt_examples& training,
                                const gbdt_examples* validation, const gbdt_settings& settings,
                                const gbdt_options* options) {
  BoostingParameters parameters = settings.parameters;
  parameters.n_jobs = get_n_jobs(options);
  BoostingHooks hooks;
  hooks.cancellation_callback = make_cancellation_callback(options);
  hooks.compiled_loss = settings.loss;
  ClassInfo init_classes;
  if (settings.init_predictor) {
    hooks.init_model = &settings.init_predictor->model();
    init_classes = hooks.init_model->classes;
  }
  Schema label_schema = make_label_schema(init_classes.labels);
  TrainingInput input =
      make_training_input(training, "training", task, parameters.loss, label_schema);
  input.class_names.label_type = init_classes.label_type;
  std::optional<TrainingInput> validation_input;
  if (validation != nullptr)
    validation_input =
        make_training_input(*validation, "validation", task, parameters.loss, label_schema);
  std::vector<NamedInput> named_inputs;
  named_inputs.reserve(settings.eval_sets.size());
  for (const auto& [name, examples] : settings.eval_sets) {
    named_inputs.push_back(
        {name, make_training_input(examples, concat("evaluation set '", name, "'"), task,
                                   parameters.loss, label_schema)});
  }
  hooks.named_inputs = named_inputs;
  if (settings.round_callback != nullptr)
    hooks.on_round_end = [&](const TrainingProgress& progress) {
      return report_round(settings, progress);
    };
  return train_gradient_boosting(input, validation_input ? &*validation_input : nullptr, parameters,
                                 hooks)
      .model;
}

Model train_forest_on_examples(Task task, const gbdt_examples& training,
                               const gbdt_examples* validation, const gbdt_settings& settings,
                               const gbdt_options* options) {
  if (task == Task::ranking || validation != nullptr || training.offsets != nullptr ||
      training.queries != nullptr)
    throw_input_error("a forest does not support ranking, queries, offsets or a validation set");
  ForestParameters parameters;
  parameters.n_jobs = get_n_jobs(options);
  parameters.random_cuts = settings.learner == GBDT_EXTRA_TREES;
  parameters.bootstrap = !parameters.random_cuts;
  if (task == Task::classification) {
    if (training.label_columns > 1)
      throw_input_error("label_columns is ", training.label_columns,
                        ", but a classification forest takes one");
    parameters.criterion = "gini";
    parameters.max_features = std::string("sqrt");
  }
  for (const auto& [name, value] : settings.forest_values)
    set_parameter(parameters.get_specs(), name, value);
  if (task == Task::regression && parameters.voting != "soft")
    throw_input_error("voting has no effect on regression");
  Schema label_schema = make_label_schema({});
  const TrainingInput input = make_training_input(training, "training", task, "auto", label_schema);
  const auto check_cancellation = [callback = make_cancellation_callback(options)](size_t) {
    if (callback) callback();
  };
  OutOfBagAccumulator out_of_bag;
  return train_forest(input, parameters, {.on_progress = check_cancellation}, out_of_bag).model;
}

}  // namespace

gbdt_status gbdt_settings_create(gbdt_settings** settings, gbdt_error* error) {
  return gbdt_settings_create_for_learner(GBDT_BOOSTING, settings, error);
}

gbdt_status gbdt_settings_create_for_learner(gbdt_learner learner, gbdt_settings** settings,
                                             gbdt_error* error) {
  return create_handle(settings, error, [&] {
    if (static_cast<size_t>(learner) > GBDT_EXTRA_TREES)
      throw_input_error("learner is ", static_cast<int>(learner), ", which is not a gbdt_learner");
    gbdt_settings new_settings;
    new_settings.learner = learner;
    return new_settings;
  });
}

gbdt_status gbdt_settings_set(gbdt_settings* settings, const char* name, const char* value,
                              gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const std::string_view parameter_name = require_non_null(name, "name");
    if (parameter_name == "n_jobs")
      throw_input_error("n_jobs is not supported in gbdt_settings: set gbdt_options.threads");
    const ParameterValue parsed_value =
        parse_parameter_value(parameter_name, require_non_null(value, "value"));
    if (require_non_null(settings, "settings")->learner == GBDT_BOOSTING) {
      set_parameter(settings->parameters.get_specs(), parameter_name, parsed_value);
      return;
    }
    if (parameter_name == "oob_importance")
      throw_input_error(
          "oob_importance is not supported in gbdt_settings: a model does not store it");
    set_parameter(ForestParameters().get_specs(), parameter_name, parsed_value);  // validates it
    settings->forest_values.emplace_back(parameter_name, parsed_value);
  });
}

gbdt_status gbdt_settings_set_loss(gbdt_settings* settings, gbdt_loss loss, void* context,
                                   gbdt_error* error) {
  return catch_exceptions(error, [&] {
    require_boosting(settings, "a custom loss").loss = {require_non_null(loss, "loss"), context};
    settings->parameters.loss = "custom";
  });
}

gbdt_status gbdt_settings_set_init_model(gbdt_settings* settings, const gbdt_model* model,
                                         gbdt_error* error) {
  return catch_exceptions(error, [&] {
    require_boosting(settings, "an initial model").init_predictor =
        model != nullptr ? model->predictor : nullptr;
  });
}

gbdt_status gbdt_settings_add_eval_set(gbdt_settings* settings, const char* name,
                                       const gbdt_examples* examples, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    require_boosting(settings, "an evaluation set")
        .eval_sets.emplace_back(require_non_null(name, "name"),
                                *require_non_null(examples, "examples"));
  });
}

gbdt_status gbdt_settings_set_round_callback(gbdt_settings* settings, gbdt_round_callback callback,
                                             void* context, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    require_boosting(settings, "a round callback").round_callback = callback;
    settings->round_context = context;
  });
}

void gbdt_settings_free(gbdt_settings* settings) { delete settings; }

gbdt_status gbdt_train(gbdt_task task, const gbdt_examples* training,
                       const gbdt_examples* validation, const gbdt_settings* settings,
                       const gbdt_options* options, gbdt_model** model, gbdt_error* error) {
  return create_handle(model, error, [&] {
    if (static_cast<size_t>(task) > GBDT_RANKING)
      throw_input_error("task is ", static_cast<int>(task), ", which is not a gbdt_task");
    const gbdt_settings resolved_settings = settings != nullptr ? *settings : gbdt_settings();
    const auto train = resolved_settings.learner == GBDT_BOOSTING ? train_booster_on_examples
                                                                  : train_forest_on_examples;
    return train(static_cast<Task>(task), *require_non_null(training, "training"), validation,
                 resolved_settings, options);
  });
}

gbdt_status gbdt_model_refit_leaves(const gbdt_model* model, const gbdt_examples* examples,
                                    double decay, const gbdt_settings* settings,
                                    const gbdt_options* options, gbdt_model** refitted_model,
                                    gbdt_error* error) {
  return create_handle(refitted_model, error, [&] {
    const Model& old_model = require_non_null(model, "model")->model();
    gbdt_settings resolved_settings = settings != nullptr ? *settings : gbdt_settings();
    BoostingParameters& parameters =
        require_boosting(&resolved_settings, "a leaf refit").parameters;
    parameters.n_jobs = get_n_jobs(options);
    BoostingHooks hooks;
    hooks.cancellation_callback = make_cancellation_callback(options);
    hooks.compiled_loss = resolved_settings.loss;
    Schema label_schema = make_label_schema(old_model.classes.labels);
    const char* recorded_loss = gbdt_model_metadata(model, "loss");
    if (parameters.loss == "auto" && recorded_loss != nullptr) parameters.loss = recorded_loss;
    const TrainingInput input =
        make_training_input(*require_non_null(examples, "examples"), "examples",
                            infer_model_task(old_model, parameters), parameters.loss, label_schema);
    return refit_leaves(old_model, input, parameters, decay, hooks);
  });
}
