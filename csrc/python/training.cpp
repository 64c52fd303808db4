#include <pybind11/stl.h>

#include "learner/gradient_boosting.hpp"
#include "learner/leaf_refit.hpp"
#include "learner/training_session.hpp"
#include "model/fields.hpp"
#include "python/bindings.hpp"
#include "python/parameters.hpp"
#include "python/predictor.hpp"
#include "python/training_input.hpp"

namespace gbdt::python {
namespace {

// Calls a custom loss written in Python. Large arrays that were freed every round would be returned
// to the operating system and page-faulted in again, which takes longer than filling them. So the
// labels are copied once, and each round's arrays are kept until the next round has allocated new
// ones. Each Loss instance in the core has a separate copy of this object.
class PythonLoss {
 public:
  explicit PythonLoss(py::handle function) : function_(function) {}

  void operator()(const LabelInfo& label_info, const ScoreMatrix& scores, ScoreMatrix& gradients,
                  ScoreMatrix& hessians, ThreadPool& /*pool*/) {
    const py::gil_scoped_acquire gil;
    if (!arrays_) {
      arrays_ = {new Arrays{copy_to_matrix(label_info.labels, label_info.row_count), {}, {}},
                 delete_with_gil};
      arrays_->labels.attr("setflags")(false);
    }
    arrays_->scores = copy_to_matrix(scores, label_info.row_count);
    arrays_->derivatives = function_(arrays_->labels, arrays_->scores);
    copy_scores(arrays_->derivatives[py::int_(0)], label_info.row_count, gradients);
    copy_scores(arrays_->derivatives[py::int_(1)], label_info.row_count, hessians);
  }

 private:
  struct Arrays {
    py::object labels;
    py::object scores;
    py::object derivatives;
  };

  static void delete_with_gil(Arrays* arrays) {
    const py::gil_scoped_acquire gil;
    delete arrays;
  }

  py::handle function_;
  std::shared_ptr<Arrays> arrays_;
};

// Cython uses an exported function's signature as the name of its capsule.
CompiledLossCallback unwrap_compiled_loss(const py::capsule& capsule) {
  constexpr std::string_view kSignature =
      "void (size_t, size_t, double const *, double const *, double *, double *, void *)";
  const char* name = capsule.name() != nullptr ? capsule.name() : "unknown";
  if (name != kSignature)
    throw_input_error("a compiled loss must have the type ", kSignature, ", not ", name);
  return {reinterpret_cast<decltype(CompiledLossCallback::function)>(capsule.get_pointer())};
}

// `metric` is a gbdt._boosting.CustomMetric.
Metric wrap_metric(py::handle metric) {
  return {.name = metric.attr("name").cast<std::string>(),
          .higher_is_better = metric.attr("greater_is_better").cast<bool>(),
          .function = [metric](const LabelInfo& label_info, const ScoreMatrix& predictions,
                               ThreadPool& /*pool*/) {
            const py::gil_scoped_acquire gil;
            const Column column = Column::from_values(label_info.weights.data());
            const py::object weights = label_info.weights.empty()
                                           ? py::object(py::none())
                                           : copy_to_matrix({&column, 1}, label_info.row_count);
            return metric(copy_to_matrix(label_info.labels, label_info.row_count),
                          copy_to_matrix(predictions, label_info.row_count), weights)
                .cast<double>();
          }};
}

// The arguments of a fit, converted for the core. They view the Python objects.
struct FitSetup {
  FitSetup(const py::object& python_input, const py::dict& eval_inputs, const py::object& loss,
           const std::vector<py::object>& metrics, const PythonPredictor* init_predictor)
      : input(convert_to_training_input(python_input)) {
    for (const auto& [name, eval_input] : eval_inputs) {
      named_inputs.push_back(
          {name.cast<std::string>(), convert_to_training_input(eval_input.cast<py::object>())});
    }
    hooks.named_inputs = named_inputs;
    hooks.cancellation_callback = make_signal_callback();
    hooks.init_model = get_model_or_null(init_predictor);
    if (py::isinstance<py::capsule>(loss)) {
      hooks.compiled_loss = unwrap_compiled_loss(loss);
    } else if (!loss.is_none()) {
      hooks.custom_loss = PythonLoss(loss);
    }
    for (const py::handle& metric : metrics) hooks.custom_metrics.push_back(wrap_metric(metric));
  }

  TrainingInput input;
  std::vector<NamedInput> named_inputs;
  BoostingHooks hooks;
};

// gbdt.TrainingSession keeps the arguments of the constructor alive, and serializes the calls.
class PythonSession {
 public:
  PythonSession(const py::object& python_input, const py::dict& parameter_dict,
                const py::dict& eval_inputs, const py::object& loss,
                const std::vector<py::object>& metrics, const PythonPredictor* init_predictor,
                bool is_warm_start)
      : setup_(python_input, eval_inputs, loss, metrics, init_predictor) {
    setup_.hooks.is_warm_start = is_warm_start;
    auto parameters = parse_parameters<BoostingParameters>(parameter_dict);
    parameters.learning_rate_overrides = rate_overrides_.rates;
    const py::gil_scoped_release released;
    session_ = std::make_unique<TrainingSession>(setup_.input, parameters, setup_.hooks);
  }

  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;
  ~PythonSession() {
    if (session_->is_in_forked_child()) std::ignore = session_.release();
  }

  size_t round_count() const { return session_->progress().round_count; }
  bool train_round(std::optional<double> learning_rate) {
    if (learning_rate) rate_overrides_.set_rate(round_count(), *learning_rate);
    return session_->train_round();
  }
  std::unique_ptr<PythonPredictor> build_predictor() const {
    return std::make_unique<PythonPredictor>(session_->build_model());
  }

  std::vector<std::pair<std::string, double>> compute_metrics(const std::string& set_name) {
    const std::span<const Metric> metrics = session_->metrics();
    const std::vector<double> values =
        session_->find_eval_set(set_name).compute_metrics(metrics, session_->pool());
    std::vector<std::pair<std::string, double>> named_values(values.size());
    for (size_t i = 0; i < values.size(); ++i) named_values[i] = {metrics[i].name, values[i]};
    return named_values;
  }

  FortranMatrix copy_set_scores(const std::string& set_name, bool applies_link) {
    EvalSet& eval_set = session_->find_eval_set(set_name);
    const ScoreMatrix* scores = nullptr;
    {
      const py::gil_scoped_release released;
      scores = applies_link ? &eval_set.compute_predictions(session_->pool())
                            : &eval_set.get_host_scores();
    }
    return copy_to_matrix(*scores, eval_set.row_count());
  }

 private:
  FitSetup setup_;
  LearningRateOverrides rate_overrides_;
  std::unique_ptr<TrainingSession> session_;
};

// The raw scores of the validation rows of every fold. A row may occur more than once.
struct OutOfFoldScores {
  py::array row_indices;
  py::array raw_scores;
  std::string link_name;
};

struct PythonBoostingResult {
  py::object predictor;
  size_t round_count;
  size_t init_round_count;  // the rounds that precede the first value of each history
  py::dict history;         // keyed by (dataset name, metric name)
  std::optional<OutOfFoldScores> oof_scores;
};

// `metrics` keeps alive the objects that the wrapped metrics refer to.
PythonBoostingResult fit_gradient_boosting(
    const py::object& python_input, const py::dict& parameter_dict,
    const py::object& python_validation_input, const py::dict& eval_inputs,
    const py::object& write_log_line, const py::object& on_round_end, const py::object& loss,
    const std::vector<py::object>& metrics, const PythonPredictor* init_predictor,
    bool is_warm_start, PhaseTimer* phase_timer) {
  const BoostingParameters parameters = parse_parameters<BoostingParameters>(parameter_dict);
  FitSetup setup(python_input, eval_inputs, loss, metrics, init_predictor);
  std::optional<TrainingInput> validation_input;
  if (!python_validation_input.is_none())
    validation_input = convert_to_training_input(python_validation_input);
  BoostingHooks& hooks = setup.hooks;
  hooks.is_warm_start = is_warm_start;
  hooks.phase_timer = phase_timer;
  if (!write_log_line.is_none()) {
    hooks.write_log_line = [&](const std::string& line) {
      const py::gil_scoped_acquire gil;
      write_log_line(line);
    };
  }
  if (!on_round_end.is_none()) {
    hooks.on_round_end = [&](const TrainingProgress& progress) {
      const py::gil_scoped_acquire gil;
      py::dict latest_metrics;
      for (const MetricHistory& metric_history : progress.history)
        latest_metrics[py::make_tuple(metric_history.dataset_name, metric_history.metric_name)] =
            metric_history.values.back();
      return on_round_end(progress.round_count, progress.max_rounds, progress.expected_round_count,
                          latest_metrics)
          .cast<bool>();
    };
  }
  TrainingResult result;
  std::unique_ptr<PythonPredictor> predictor;
  {
    const py::gil_scoped_release released;
    result = train_gradient_boosting(setup.input, validation_input ? &*validation_input : nullptr,
                                     parameters, hooks);
    predictor = std::make_unique<PythonPredictor>(std::move(result.model));
  }
  const TrainingProgress& progress = result.progress;
  const size_t init_round_count =
      progress.history.empty() ? 0 : progress.round_count + 1 - progress.history[0].values.size();
  py::dict history;
  for (const MetricHistory& metric_history : result.progress.history)
    history[py::make_tuple(metric_history.dataset_name, metric_history.metric_name)] =
        metric_history.values;
  std::optional<OutOfFoldScores> oof_scores;
  if (result.oof_scores) {
    const auto link_index = static_cast<size_t>(predictor->model().link().kind);
    oof_scores = OutOfFoldScores{
        .row_indices = copy_to_array<uint32_t>(result.oof_row_indices),
        .raw_scores = copy_to_matrix(*result.oof_scores, result.oof_row_indices.size()),
        .link_name = std::string(get_enum_names(LinkKind{})[link_index])};
  }
  return {.predictor = py::cast(std::move(predictor)),
          .round_count = result.round_count,
          .init_round_count = init_round_count,
          .history = history,
          .oof_scores = std::move(oof_scores)};
}

std::unique_ptr<PythonPredictor> refit_predictor(const PythonPredictor& predictor,
                                                 const py::object& python_input,
                                                 const py::dict& parameter_dict, double decay,
                                                 const py::object& loss) {
  const auto parameters = parse_parameters<BoostingParameters>(parameter_dict);
  FitSetup setup(python_input, py::dict(), loss, {}, nullptr);
  const py::gil_scoped_release released;
  setup.input.task = infer_model_task(predictor.model(), parameters);
  return std::make_unique<PythonPredictor>(
      refit_leaves(predictor.model(), setup.input, parameters, decay, setup.hooks));
}

}  // namespace

void bind_training(py::module_& module) {
  py::enum_<Task>(module, "Task")
      .value("regression", Task::regression)
      .value("classification", Task::classification)
      .value("ranking", Task::ranking);
  py::class_<PhaseTimer>(module, "PhaseTimer")
      .def("get_phase_seconds", &PhaseTimer::get_phase_seconds);
  module.def("make_phase_timer", [] { return std::make_unique<PhaseTimer>(); });
  py::class_<OutOfFoldScores>(module, "OutOfFoldScores")
      .def_readonly("row_indices", &OutOfFoldScores::row_indices)
      .def_readonly("raw_scores", &OutOfFoldScores::raw_scores)
      .def_readonly("link_name", &OutOfFoldScores::link_name);
  py::class_<PythonBoostingResult>(module, "BoostingResult")
      .def_readonly("predictor", &PythonBoostingResult::predictor)
      .def_readonly("round_count", &PythonBoostingResult::round_count)
      .def_readonly("init_round_count", &PythonBoostingResult::init_round_count)
      .def_readonly("history", &PythonBoostingResult::history)
      .def_readonly("oof_scores", &PythonBoostingResult::oof_scores);
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<PythonSession>(module, "TrainingSession")
      .def(py::init<const py::object&, const py::dict&, const py::dict&, const py::object&,
                    const std::vector<py::object>&, const PythonPredictor*, bool>(),
           "training_input"_a, "parameters"_a, py::kw_only(), "eval_inputs"_a, "custom_loss"_a,
           "custom_metrics"_a, "init_model"_a, "is_warm_start"_a = false)
      .def_property_readonly("round_count", &PythonSession::round_count)
      .def("train_round", &PythonSession::train_round, "learning_rate"_a = py::none(), without_gil)
      .def("build_predictor", &PythonSession::build_predictor, without_gil)
      .def("compute_metrics", &PythonSession::compute_metrics, "set_name"_a, without_gil)
      .def("copy_scores", &PythonSession::copy_set_scores, "set_name"_a, "applies_link"_a);
  module.def("refit_leaves", refit_predictor, "predictor"_a, "training_input"_a, "parameters"_a,
             py::kw_only(), "decay"_a, "custom_loss"_a);
  module.def("train_gradient_boosting", fit_gradient_boosting, "training_input"_a, "parameters"_a,
             py::kw_only(), "validation_input"_a = py::none(), "eval_inputs"_a = py::dict(),
             "write_log_line"_a = py::none(), "on_round_end"_a = py::none(),
             "custom_loss"_a = py::none(), "custom_metrics"_a = py::tuple(),
             "init_model"_a = py::none(), "is_warm_start"_a = false, "phase_timer"_a = py::none());
}

}  // namespace gbdt::python
