// Nonlinear conjugate gradients with a diagonal preconditioner, on a sample of the rows.
#include "autotune/matrix_calibration.hpp"

#include <algorithm>
#include <numeric>

#include "data/table_gather.hpp"
#include "features/linear_design.hpp"
#include "loss/score_passes.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxMatrixRowCount = 16'384;
constexpr size_t kMaxMatrixIterationCount = 20;
constexpr double kMinMatrixDecrement = 0.02;  // twice the expected reduction of the summed loss

// Returns the calibrated out-of-fold scores, then the labels and the weights. The rows are sampled
// in the order of the input, so the sample is the same on a cluster.
TableView sample_oof_rows(const TrainingInput& training_input, const TrainingResult& result,
                          const Calibration& calibration) {
  std::vector<RowIndex> order(result.oof_row_indices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](RowIndex index) { return result.oof_row_indices[index]; });
  std::vector<RowIndex> sorted_rows = result.oof_row_indices;
  std::ranges::sort(sorted_rows);
  const LabelInfo label_info = make_label_info(training_input, sorted_rows);
  const size_t row_count = order.size();
  const size_t class_count = calibration.base_scores.size();
  TableView table{row_count, {}};
  const auto add_column = [&](const auto& compute_value) {
    std::vector<double>& values = keep_alive(table.owners, std::vector<double>(row_count + 1));
    for (size_t row = 0; row < row_count; ++row) values[row] = compute_value(row);
    table.columns.push_back(Column::from_values(values.data()));
  };
  ScoreMatrix scores(row_count, class_count);
  for (size_t k = 0; k < class_count; ++k)
    std::fill_n(scores.data_at(k, 0), row_count, calibration.base_scores[k]);
  if (result.oof_scores)
    calibration.transform_scores(*result.oof_scores, scores, row_count, scores);
  for (size_t k = 0; k < class_count; ++k)
    add_column([&](size_t row) { return *scores.data_at(k, order[row]); });
  table.columns.push_back(label_info.get_labels(0));
  std::ranges::copy(label_info.owners, std::back_inserter(table.owners));
  add_column([&](size_t row) { return label_info.get_weight(row); });
  return allgather_row_sample(table, label_info.row_distribution, kMaxMatrixRowCount);
}

class MatrixCalibrator {
 public:
  using Vector = std::vector<double>;
  using Matrix = std::vector<Vector>;

  MatrixCalibrator(const TableView& sample, std::span<const double> base_scores, ThreadPool& pool)
      : pool_(pool),
        row_count_(sample.row_count),
        class_count_(base_scores.size()),
        labels_(read_table_column(sample, class_count_)),
        weights_(read_table_column(sample, class_count_ + 1)),
        scores_(row_count_, class_count_),
        probabilities_(row_count_, class_count_),
        coefficients_(class_count_, Vector(class_count_ + 1)),
        directions_(coefficients_),
        gradients_(coefficients_),
        score_changes_(class_count_, Vector(row_count_)) {
    Vector mean_margins(row_count_);
    for (size_t k = 0; k < class_count_; ++k) {
      Vector& margins = inputs_.emplace_back(read_table_column(sample, k));
      std::ranges::copy(margins, scores_.data_at(k, 0));
      for (size_t row = 0; row < row_count_; ++row) {
        margins[row] -= base_scores[k];
        mean_margins[row] += margins[row] / static_cast<double>(class_count_);
      }
    }
    for (Vector& margins : inputs_)
      std::ranges::transform(margins, mean_margins, margins.begin(), std::minus());
    inputs_.emplace_back(row_count_, 1.0);
    apply_step(0);
    estimate_curvatures();
  }

  Matrix fit() {
    for (size_t iteration = 0; iteration < kMaxMatrixIterationCount; ++iteration) {
      if (!(update_directions() > kMinMatrixDecrement)) break;
      run_line_search();
    }
    return coefficients_;
  }

 private:
  // The second derivative of the L2 penalty. The off-diagonal weights are the most numerous, so
  // they have the strongest penalty.
  double get_penalty(size_t k, size_t j) const {
    const bool is_off_diagonal = j != k && j != class_count_;
    return 2 * static_cast<double>(class_count_ * (is_off_diagonal ? class_count_ - 1 : 1));
  }

  Vector compute_row_gradients(size_t k) const {
    Vector gradients(row_count_);
    for (size_t row = 0; row < row_count_; ++row) {
      const auto label = static_cast<double>(labels_[row] == static_cast<double>(k));
      gradients[row] = weights_[row] * (*probabilities_.data_at(k, row) - label);
    }
    return gradients;
  }

  // Sets `curvatures_` to the diagonal of the hessian with respect to the coefficients.
  void estimate_curvatures() {
    curvatures_ = coefficients_;
    pool_.parallel_for(class_count_, [&](size_t k, size_t) {
      const double* probabilities = probabilities_.data_at(k, 0);
      Vector terms(row_count_);
      for (size_t j = 0; j <= class_count_; ++j) {
        for (size_t row = 0; row < row_count_; ++row)
          terms[row] =
              weights_[row] * probabilities[row] * (1 - probabilities[row]) * inputs_[j][row];
        curvatures_[k][j] = get_penalty(k, j) + compute_dot_product(terms, inputs_[j]);
      }
    });
  }

  // Updates `directions_` by the Polak-Ribiere formula, and returns the Newton decrement.
  double update_directions() {
    const Matrix previous_gradients = gradients_;
    Matrix newton_steps = gradients_;
    pool_.parallel_for(class_count_, [&](size_t k, size_t) {
      const Vector row_gradients = compute_row_gradients(k);
      for (size_t j = 0; j <= class_count_; ++j) {
        gradients_[k][j] = compute_dot_product(row_gradients, inputs_[j]) +
                           get_penalty(k, j) * coefficients_[k][j];
        newton_steps[k][j] = gradients_[k][j] / curvatures_[k][j];
      }
    });
    double decrement = 0;
    double previous_product = 0;
    for (size_t k = 0; k < class_count_; ++k) {
      decrement += compute_dot_product(gradients_[k], newton_steps[k]);
      previous_product += compute_dot_product(previous_gradients[k], newton_steps[k]);
    }
    const double momentum = std::max((decrement - previous_product) / previous_decrement_, 0.0);
    previous_decrement_ = decrement;
    pool_.parallel_for(class_count_, [&](size_t k, size_t) {
      std::ranges::fill(score_changes_[k], 0);
      for (size_t j = 0; j <= class_count_; ++j) {
        const double direction = momentum * directions_[k][j] - newton_steps[k][j];
        directions_[k][j] = direction;
        for (size_t row = 0; row < row_count_; ++row)
          score_changes_[k][row] += direction * inputs_[j][row];
      }
    });
    return decrement;
  }

  // Returns the first and second derivative of the penalized loss along `directions_`.
  std::pair<double, double> compute_directional_derivatives() const {
    double first_derivative = 0;
    double second_derivative = 0;
    Vector mean_changes(row_count_);
    for (size_t k = 0; k < class_count_; ++k) {
      first_derivative += compute_dot_product(compute_row_gradients(k), score_changes_[k]);
      for (size_t row = 0; row < row_count_; ++row) {
        const double change = *probabilities_.data_at(k, row) * score_changes_[k][row];
        mean_changes[row] += change;
        second_derivative += weights_[row] * change * score_changes_[k][row];
      }
      for (size_t j = 0; j <= class_count_; ++j) {
        first_derivative += get_penalty(k, j) * directions_[k][j] * coefficients_[k][j];
        second_derivative += get_penalty(k, j) * directions_[k][j] * directions_[k][j];
      }
    }
    for (size_t row = 0; row < row_count_; ++row)
      second_derivative -= weights_[row] * mean_changes[row] * mean_changes[row];
    return {first_derivative, second_derivative};
  }

  void apply_step(double step) {
    for (size_t k = 0; k < class_count_; ++k) {
      for (size_t j = 0; j <= class_count_; ++j) coefficients_[k][j] += step * directions_[k][j];
      double* scores = scores_.data_at(k, 0);
      for (size_t row = 0; row < row_count_; ++row) scores[row] += step * score_changes_[k][row];
    }
    apply_link(LinkKind::softmax, scores_, row_count_, probabilities_, pool_);
  }

  // Takes one Newton step, and halves it while it overshoots the minimum.
  void run_line_search() {
    const auto [first_derivative, second_derivative] = compute_directional_derivatives();
    double step = second_derivative > 0 ? -first_derivative / second_derivative : 0;
    apply_step(step);
    for (int halving_count = 0; halving_count < 20; ++halving_count) {
      if (!(-compute_directional_derivatives().first / first_derivative > 0.3)) return;
      step /= 2;
      apply_step(-step);
    }
  }

  ThreadPool& pool_;
  size_t row_count_;
  size_t class_count_;
  Vector labels_;
  Vector weights_;
  ScoreMatrix scores_;
  ScoreMatrix probabilities_;
  Matrix inputs_;  // by class: its centered margins. The last entry is the intercept's input.
  // These four have the layout of MatrixCalibration::coefficients.
  Matrix coefficients_;
  Matrix directions_;
  Matrix gradients_;
  Matrix curvatures_;
  Matrix score_changes_;  // by class, then row: the change for a unit step along `directions_`
  double previous_decrement_ = HUGE_VAL;
};

}  // namespace

MatrixCalibration fit_matrix_calibration(const TrainingInput& training_input,
                                         const TrainingResult& result,
                                         const Calibration& calibration, ThreadPool& pool) {
  const TableView sample = sample_oof_rows(training_input, result, calibration);
  return {.base_scores = calibration.base_scores,
          .coefficients = MatrixCalibrator(sample, calibration.base_scores, pool).fit()};
}

void apply_matrix_calibration(const MatrixCalibration& calibration, Model& model) {
  const size_t class_count = calibration.base_scores.size();
  std::vector<double> centered(class_count);
  // Applies the linear part of the correction to values[k * stride] of each class k.
  const auto transform_values = [&](double* values, size_t stride) {
    double mean = 0;
    for (size_t k = 0; k < class_count; ++k)
      mean += values[k * stride] / static_cast<double>(class_count);
    for (size_t k = 0; k < class_count; ++k) centered[k] = values[k * stride] - mean;
    for (size_t k = 0; k < class_count; ++k)
      values[k * stride] += compute_dot_product(centered, calibration.coefficients[k]);
  };
  for (Node& node : model.nodes) {
    if (auto* ensemble = std::get_if<EnsembleNode>(&node)) {
      std::vector<double>& scores = ensemble->base_scores;
      for (size_t k = 0; k < class_count; ++k)
        scores[k] -= calibration.base_scores[k] * ensemble->divisor;
      transform_values(scores.data(), 1);
      for (size_t k = 0; k < class_count; ++k)
        scores[k] +=
            (calibration.base_scores[k] + calibration.coefficients[k].back()) * ensemble->divisor;
      for (Tree& tree : ensemble->trees) {
        GBDT_ASSERT(tree.values.size() == tree.leaf_count() * class_count);
        for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf)
          transform_values(&tree.values[leaf * class_count], 1);
      }
    } else if (auto* linear = std::get_if<LinearNode>(&node);
               linear != nullptr && !linear->gains.empty()) {
      for (size_t j = 0; j < linear->inputs.size(); ++j)
        transform_values(&linear->weights[j], linear->inputs.size());
      if (!linear->biases.empty()) transform_values(linear->biases.data(), 1);
    }
  }
}

}  // namespace gbdt
