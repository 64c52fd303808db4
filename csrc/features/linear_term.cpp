// Nonlinear conjugate gradients on a sample of the rows, preconditioned by the inputs' correlation
// matrix. Each output's penalty is re-estimated at every iteration by the evidence approximation
// (MacKay 1992), so it is strong on noise and weak on a clear trend.
#include "features/linear_term.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/table_gather.hpp"
#include "features/linear_design.hpp"
#include "loss/registry.hpp"
#include "loss/score_passes.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxLinearIterationCount = 12;
// The preconditioner ignores the correlations of sparse inputs, so they converge more slowly.
constexpr size_t kMaxSparseIterationCount = 30;
// A Newton decrement below this, as a chi-squared statistic for each output, ends the iterations.
constexpr double kMinDecrement = 0.5;
constexpr double kMinRelativePenalty = 1e-6;  // of the hessian sum; keeps the solver stable

class LinearTermFitter {
 public:
  using Vector = std::vector<double>;

  LinearTermFitter(const TableView& table, std::vector<SlotIndex> inputs,
                   std::span<const SlotIndex> sparse_inputs, Loss& loss,
                   const ScoreMatrix& base_scores, ThreadPool& pool)
      : table_(table),
        loss_(loss),
        pool_(pool),
        scores_(copy_scores(base_scores, table.row_count)),
        outputs_(make_outputs()),
        design_(table, loss.label_info().row_distribution, kMaxLinearRowCount, std::move(inputs),
                sparse_inputs, compute_row_weights(), pool),
        coefficients_(outputs_.size(), Vector(design_.input_count() + 1)),
        directions_(coefficients_) {}

  LinearNode fit(double learning_rate, size_t max_iteration_count) {
    for (size_t iteration = 0; iteration < max_iteration_count; ++iteration) {
      if (!(update_directions() > kMinDecrement * static_cast<double>(outputs_.size()))) break;
      run_line_search();
    }
    LinearNode node = design_.make_node(coefficients_);
    node.gains.resize(design_.input_count());
    // A tree shrunk by `learning_rate` reduces the loss by only this fraction of its split gains.
    const double realized_fraction =
        std::min(learning_rate, 1.0) * (2 - std::min(learning_rate, 1.0));
    for (size_t k = 0; k < outputs_.size(); ++k) {
      Vector slopes = coefficients_[k];  // per standard deviation of each input
      for (size_t j = 0; j < node.gains.size(); ++j)
        slopes[j] *= std::sqrt(design_.get_variance(j));
      const double squared_norm = compute_slope_dot_product(slopes, slopes);
      for (size_t j = 0; squared_norm > 0 && j < node.gains.size(); ++j) {
        const double fraction = slopes[j] * slopes[j] / squared_norm;
        node.gains[j] += std::max(outputs_[k].gain, 0.0) * fraction / realized_fraction;
      }
    }
    return node;
  }

 private:
  struct OutputState {
    double hessian_scale = 1;  // not 1 for the quantile loss, whose true hessian is 0
    Vector gradients{};        // of the sampled rows, weighted
    Vector hessians{};
    // The sum of squared gradients over the hessian sum. For squared error, the noise variance.
    double dispersion = 0;
    double penalty = 0;
    double gain = 0;
    Vector previous_gradient{};  // with respect to the coefficients
  };

  static double sum_values(const Vector& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  }

  // The dot product without the intercepts.
  static double compute_slope_dot_product(const Vector& left, const Vector& right) {
    return compute_dot_product(std::span(left).first(left.size() - 1), right);
  }

  void sample_derivatives(size_t k, OutputState& output) const {
    const ScoreMatrix derivatives = compute_weighted_gradients(loss_, scores_, k, pool_);
    const TableView sample =
        allgather_row_sample({table_.row_count,
                              {Column::from_values(derivatives.data_at(0, 0)),
                               Column::from_values(derivatives.data_at(1, 0))}},
                             loss_.label_info().row_distribution, kMaxLinearRowCount);
    output.gradients = read_table_column(sample, 0);
    output.hessians = read_table_column(sample, 1);
    for (double& hessian : output.hessians) hessian *= output.hessian_scale;
  }

  std::vector<OutputState> make_outputs() const {
    constexpr double kNormalDensity = 0.4;  // at the mode
    std::vector<OutputState> outputs(scores_.output_count());
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (const auto leaf_quantile = loss_.get_leaf_quantile(k);
          leaf_quantile && leaf_quantile->huber_delta == 0)
        outputs[k].hessian_scale = kNormalDensity / compute_robust_std(loss_.label_info(), k);
      sample_derivatives(k, outputs[k]);
    }
    return outputs;
  }

  Vector compute_row_weights() const {
    Vector weights(outputs_[0].hessians.size());
    for (const OutputState& output : outputs_) {
      const double total = sum_values(output.hessians) * static_cast<double>(outputs_.size());
      for (size_t row = 0; total > 0 && row < weights.size(); ++row)
        weights[row] += output.hessians[row] / total;
    }
    return weights;
  }

  void update_penalty(OutputState& output, const Vector& coefficients, double hessian_sum) const {
    // With a non-identity link the dispersion is estimated only once, because on separable classes
    // the estimate would converge to 0.
    if (output.dispersion == 0 || loss_.traits().link == LinkKind::identity)
      output.dispersion = compute_dot_product(output.gradients, output.gradients) / hessian_sum;
    double variance_sum = 0;
    for (size_t j = 0; j < design_.input_count(); ++j) variance_sum += design_.get_variance(j);
    const double squared_norm = compute_slope_dot_product(coefficients, coefficients);
    const double degrees_of_freedom =
        design_.estimate_degrees_of_freedom(hessian_sum, output.penalty);
    const double penalty =
        squared_norm > 0 ? degrees_of_freedom * output.dispersion / squared_norm
                         : variance_sum * hessian_sum / static_cast<double>(output.hessians.size());
    output.penalty = std::clamp(penalty, kMinRelativePenalty * hessian_sum, 100 * hessian_sum);
  }

  // Returns the Newton decrement. Each output is divided by its dispersion, for scale invariance.
  double update_directions() {
    std::vector<Vector> newton_steps = coefficients_;
    double decrement = 0;
    double previous_gradient_product = 0;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      OutputState& output = outputs_[k];
      const double hessian_sum = sum_values(output.hessians);
      if (hessian_sum > 0) update_penalty(output, coefficients_[k], hessian_sum);
      if (!(hessian_sum > 0 && output.dispersion > 0 && std::isfinite(output.dispersion))) {
        output.dispersion = 0;
        std::ranges::fill(directions_[k], 0);
        std::ranges::fill(newton_steps[k], 0);
        continue;
      }
      Vector gradient = design_.multiply_transposed(output.gradients);
      for (size_t j = 0; j < design_.input_count(); ++j)
        gradient[j] += output.penalty * coefficients_[k][j];
      newton_steps[k] = design_.solve_regularized(output.penalty / hessian_sum, gradient);
      for (double& step : newton_steps[k]) step /= hessian_sum;
      decrement += compute_dot_product(gradient, newton_steps[k]) / output.dispersion;
      previous_gradient_product +=
          compute_dot_product(output.previous_gradient, newton_steps[k]) / output.dispersion;
      output.previous_gradient = std::move(gradient);
    }
    // The Polak-Ribiere coefficient. Clamping it at 0 restarts the conjugate directions.
    const double momentum =
        previous_decrement_ > 0
            ? std::clamp((decrement - previous_gradient_product) / previous_decrement_, 0.0, 1.0)
            : 0;
    previous_decrement_ = decrement;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      for (size_t j = 0; j < directions_[k].size(); ++j)
        directions_[k][j] = momentum * directions_[k][j] - newton_steps[k][j];
    }
    return decrement;
  }

  // The derivative of the penalized loss along `directions_`. `score_changes` are the changes in
  // the sampled scores per unit step.
  double compute_directional_derivative(std::span<const Vector> score_changes) const {
    double derivative = 0;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const OutputState& output = outputs_[k];
      if (output.dispersion == 0) continue;
      derivative += (compute_dot_product(output.gradients, score_changes[k]) +
                     output.penalty * compute_slope_dot_product(coefficients_[k], directions_[k])) /
                    output.dispersion;
    }
    return derivative;
  }

  // The Newton step along `directions_`, clamped according to Loss::get_max_delta_step().
  double estimate_step(std::span<const Vector> score_changes, double derivative) const {
    double second_derivative = 0;
    double max_step = HUGE_VAL;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const OutputState& output = outputs_[k];
      if (output.dispersion == 0) continue;
      double sum = output.penalty * compute_slope_dot_product(directions_[k], directions_[k]);
      double max_change = 0;
      for (size_t row = 0; row < score_changes[k].size(); ++row) {
        sum += output.hessians[row] * score_changes[k][row] * score_changes[k][row];
        max_change = std::max(max_change, std::abs(score_changes[k][row]));
      }
      second_derivative += sum / output.dispersion;
      max_step = std::min(max_step, 3 * loss_.get_max_delta_step(k) / max_change);
    }
    return second_derivative > 0 ? std::clamp(-derivative / second_derivative, -max_step, max_step)
                                 : 0;
  }

  void apply_step(const TableView& all_score_changes, std::span<const Vector> score_changes,
                  double step) {
    add_to_scores(all_score_changes, step, scores_, pool_);
    loss_.prepare_scores(scores_, pool_);
    for (size_t k = 0; k < outputs_.size(); ++k) {
      for (size_t j = 0; j < directions_[k].size(); ++j)
        coefficients_[k][j] += step * directions_[k][j];
      OutputState& output = outputs_[k];
      // Accumulates twice the loss reduction, by the trapezoid rule.
      output.gain -= step * compute_dot_product(output.gradients, score_changes[k]);
      sample_derivatives(k, output);
      output.gain -= step * compute_dot_product(output.gradients, score_changes[k]);
    }
  }

  // Takes one Newton step, then applies secant corrections while the step overshoots the minimum.
  void run_line_search() {
    const TableView all_score_changes = design_.compute_scores(directions_, pool_);
    const TableView sample = allgather_row_sample(
        all_score_changes, loss_.label_info().row_distribution, kMaxLinearRowCount);
    std::vector<Vector> score_changes(outputs_.size());
    for (size_t k = 0; k < outputs_.size(); ++k) score_changes[k] = read_table_column(sample, k);
    const double initial_derivative = compute_directional_derivative(score_changes);
    double step = estimate_step(score_changes, initial_derivative);
    apply_step(all_score_changes, score_changes, step);
    for (int correction = 0; correction < 4; ++correction) {
      const double overshoot = -compute_directional_derivative(score_changes) / initial_derivative;
      if (!(overshoot > 0.3)) return;
      const double shorter_step = step / (1 + overshoot);
      apply_step(all_score_changes, score_changes, shorter_step - step);
      step = shorter_step;
    }
  }

  const TableView& table_;
  Loss& loss_;
  ThreadPool& pool_;
  ScoreMatrix scores_;
  std::vector<OutputState> outputs_;
  LinearDesign design_;
  std::vector<Vector> coefficients_;  // by output
  std::vector<Vector> directions_;
  double previous_decrement_ = 0;
};

}  // namespace

LinearNode fit_linear_term(const TableView& table, std::vector<SlotIndex> inputs,
                           std::span<const SlotIndex> sparse_inputs, Loss& loss,
                           const ScoreMatrix& base_scores, double learning_rate, ThreadPool& pool) {
  LinearNode node =
      LinearTermFitter(table, std::move(inputs), sparse_inputs, loss, base_scores, pool)
          .fit(learning_rate,
               sparse_inputs.empty() ? kMaxLinearIterationCount : kMaxSparseIterationCount);
  const double row_count = loss.label_info().total_row_count();
  for (double& gain : node.gains) gain *= std::max(row_count / kMaxLinearRowCount, 1.0);
  return node;
}

}  // namespace gbdt
