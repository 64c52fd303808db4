#include "autotune/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "loss/score_passes.hpp"
#include "loss/weighted_quantile.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

class Calibrator {
 public:
  Calibrator(LabelInfo oof_label_info, const ScoreMatrix& oof_scores, const Objective& objective,
             std::vector<double> base_scores, ThreadPool& pool)
      : label_info_(std::move(oof_label_info)),
        loss_(objective.descriptor.make_loss(label_info_, objective.options)),
        oof_scores_(oof_scores),
        pool_(pool),
        output_count_(oof_scores.output_count()),
        constant_scores_(label_info_.row_count, output_count_),
        scores_(label_info_.row_count, output_count_),
        predictions_(label_info_.row_count,
                     get_link_output_count(loss_->traits().link, output_count_)),
        calibration_{.base_scores = std::move(base_scores),
                     .slope = 1,
                     .shifts = std::vector<double>(output_count_)} {
    initialize_scores(constant_scores_, *loss_, calibration_.base_scores, pool);
  }

  Calibration fit(const LabelInfo& full_label_info, bool is_exchangeable) {
    const LossTraits& traits = loss_->traits();
    const bool outputs_probabilities = traits.link == LinkKind::two_classes ||
                                       traits.link == LinkKind::sigmoid ||
                                       traits.link == LinkKind::softmax;
    if (const auto leaf_quantile = loss_->get_leaf_quantile(0);
        leaf_quantile && leaf_quantile->huber_delta == 0) {
      fit_quantile_shifts();
      if (!is_exchangeable) center_shifts();
    }
    if (traits.link == LinkKind::mean_and_std) fit_std_shift();
    if (outputs_probabilities) fit_slope();
    if (is_exchangeable && !traits.has_censored_labels &&
        (outputs_probabilities || (traits.link == LinkKind::exp && !traits.has_row_dependencies)))
      fit_mean_shifts(full_label_info);
    return calibration_;
  }

 private:
  double get_margin(size_t k, size_t row) const {
    return *oof_scores_.data_at(k, row) - *constant_scores_.data_at(k, row);
  }

  void update_scores() {
    calibration_.transform_scores(oof_scores_, constant_scores_, label_info_.row_count, scores_);
  }

  void update_predictions() {
    update_scores();
    apply_link(loss_->traits().link, scores_, label_info_.row_count, predictions_, pool_);
  }

  // Returns the weighted mean of compute_value(row) over the out-of-fold rows.
  template <class ComputeValue>
  double compute_mean(const ComputeValue& compute_value) const {
    return label_info_.compute_weighted_mean(pool_, [&](IndexRange block, double* out) {
      for (size_t i = 0; i < block.size(); ++i) out[i] = compute_value(block.begin + i);
    });
  }

  // Split conformal prediction: the `quantile` of a new residual has expected rank quantile * (n +
  // 1) among n observed residuals.
  void fit_quantile_shifts() {
    update_predictions();
    for (size_t k = 0; k < output_count_; ++k) {
      std::vector<WeightedValue> residuals(label_info_.row_count);
      for_each_value<double>(
          label_info_.get_labels(k), label_info_.row_count, [&](size_t row, double label) {
            residuals[row] = {label - *predictions_.data_at(k, row), label_info_.get_weight(row)};
          });
      const double quantile = loss_->get_leaf_quantile(k).value_or(Loss::LeafQuantile{}).quantile;
      const double corrected_quantile =
          (quantile * (label_info_.total_row_count() + 1) - 0.5) / label_info_.total_row_count();
      calibration_.shifts[k] =
          compute_weighted_quantile(residuals, std::clamp(corrected_quantile, 0.0, 1.0));
    }
  }

  // Keeps only the correction to the width of the quantile interval, because the refit has already
  // learned any drift of its center.
  void center_shifts() {
    std::vector<double>& shifts = calibration_.shifts;
    const bool has_several_quantiles = loss_->traits().link == LinkKind::sorted;
    const double center = (shifts.front() + shifts.back()) / 2;
    for (double& shift : shifts) shift = has_several_quantiles ? shift - center : 0;
  }

  // Shifts the log standard deviation so that the standardized residuals have mean square 1.
  void fit_std_shift() {
    update_predictions();
    const std::vector<double> labels = read_labels(label_info_, 0);
    const double mean_square = compute_mean([&](size_t row) {
      const double residual =
          (labels[row] - *predictions_.data_at(0, row)) / *predictions_.data_at(1, row);
      return residual * residual;
    });
    calibration_.shifts[1] = portable_log(std::clamp(mean_square, 0.25, 100.0)) / 2;
  }

  // The derivative of the mean loss with respect to the slope, at `scores`.
  double compute_slope_derivative(const ScoreMatrix& scores) {
    loss_->prepare_scores(scores, pool_);
    double derivative = 0;
    for (size_t k = 0; k < output_count_; ++k) {
      derivative += label_info_.compute_weighted_mean(pool_, [&](IndexRange block, double* out) {
        Block<double> hessians;
        loss_->compute_gradients(scores, k, block, out, hessians.data());
        for (size_t i = 0; i < block.size(); ++i) out[i] *= get_margin(k, block.begin + i);
      });
    }
    return derivative;
  }

  // Platt scaling. The labels are smoothed toward the prior by two pseudo-rows, so that n correctly
  // classified rows give a probability of about 1 - 1 / n. The smoothing is stronger if the
  // chi-squared improvement over a constant model is near kSelectionChiSquared, which is what
  // selecting the parameters and round count on the same rows yields on pure noise. The slope never
  // exceeds 1.
  void fit_slope() {
    constexpr double kSelectionChiSquared = 4;
    const double derivative_at_zero = compute_slope_derivative(constant_scores_);
    const double smoothing = std::min(2 / (label_info_.total_row_count() + 2) * derivative_at_zero,
                                      -kSelectionChiSquared / label_info_.total_row_count());
    const auto is_too_steep = [&](double slope) {
      calibration_.slope = slope;
      update_scores();
      return compute_slope_derivative(scores_) > smoothing;
    };
    if (!is_too_steep(1)) return;
    double low = 0.05;
    double high = 1;
    for (int iteration = 0; iteration < 8; ++iteration) {
      const double middle = (low + high) / 2;
      if (is_too_steep(middle)) {
        high = middle;
      } else {
        low = middle;
      }
    }
    calibration_.slope = high;
  }

  // Returns the values that output k predicts: the labels, or the indicator of class k.
  std::vector<double> read_labels(const LabelInfo& label_info, size_t k) const {
    const bool is_class_index =
        loss_->traits().link == LinkKind::softmax && label_info.class_count > 0;
    std::vector<double> labels(label_info.row_count);
    for_each_value<double>(
        label_info.get_labels(k), label_info.row_count, [&](size_t row, double label) {
          labels[row] =
              is_class_index ? static_cast<double>(label == static_cast<double>(k)) : label;
        });
    return labels;
  }

  const double* get_predictions(size_t k) const {
    return predictions_.data_at(loss_->traits().link == LinkKind::two_classes ? 1 : k, 0);
  }

  // Estimates the expected mean of output k on the out-of-fold rows. If those are a subset of all
  // rows, the label means of the subset and of `full_label_info` are both noisy estimates. The one
  // with lower variance is used, and the bias that it implies is shrunk by its standard error.
  double estimate_expected_mean(const LabelInfo& full_label_info, size_t k) const {
    const std::vector<double> labels = read_labels(label_info_, k);
    const double* predictions = get_predictions(k);
    const double label_mean = compute_mean([&](size_t row) { return labels[row]; });
    const double mean_square_weight =
        full_label_info.compute_weighted_mean(pool_, [&](IndexRange block, double* out) {
          for (size_t i = 0; i < block.size(); ++i)
            out[i] = full_label_info.get_weight(block.begin + i);
        });
    // Compares with Kish's effective sample size, which is small if one weight dominates. Such a
    // row is never out-of-fold.
    if (label_info_.total_row_count() >= full_label_info.total_row_count() / mean_square_weight)
      return label_mean;
    const double predicted_mean = compute_mean([&](size_t row) { return predictions[row]; });
    if (!(predicted_mean > 0)) return predicted_mean;
    const auto compute_relative_variance = [&](const auto& compute_error) {
      return compute_mean([&](size_t row) {
        const double error = compute_error(row) / predicted_mean;
        return label_info_.get_weight(row) * error * error;
      });
    };
    const double residual_variance =
        compute_relative_variance([&](size_t row) { return labels[row] - predictions[row]; });
    const double prediction_variance =
        compute_relative_variance([&](size_t row) { return predictions[row] - predicted_mean; });
    const std::vector<double> full_labels = read_labels(full_label_info, k);
    const double full_label_mean =
        full_label_info.compute_weighted_mean(pool_, [&](IndexRange block, double* out) {
          std::copy_n(&full_labels[block.begin], block.size(), out);
        });
    const double bias =
        (residual_variance < prediction_variance ? label_mean : full_label_mean) / predicted_mean -
        1;
    const double variance =
        std::min(residual_variance, prediction_variance) *
        (1 / label_info_.total_row_count() - 1 / full_label_info.total_row_count());
    return predicted_mean * (1 + (bias * bias > variance ? bias - variance / bias : 0));
  }

  // Newton's method on each output's mean prediction.
  void fit_mean_shifts(const LabelInfo& full_label_info) {
    constexpr double kMaxShift = 1;
    const LinkKind link = loss_->traits().link;
    update_predictions();
    std::vector<double> expected_means(output_count_);
    for (size_t k = 0; k < output_count_; ++k)
      expected_means[k] = estimate_expected_mean(full_label_info, k);
    for (int iteration = 0; iteration < 4; ++iteration) {
      for (size_t k = 0; k < output_count_; ++k) {
        const double* predictions = get_predictions(k);
        const double mean = compute_mean([&](size_t row) { return predictions[row]; });
        if (!(mean > 0 && expected_means[k] > 0)) continue;  // class absent from the oof rows
        // All softmax outputs are updated simultaneously, and this log-ratio step cannot overshoot.
        double step = portable_log(expected_means[k] / mean);
        if (link == LinkKind::two_classes || link == LinkKind::sigmoid) {
          const double derivative =
              compute_mean([&](size_t row) { return predictions[row] * (1 - predictions[row]); });
          step = (expected_means[k] - mean) / (derivative + 1 / label_info_.total_row_count());
        }
        calibration_.shifts[k] = std::clamp(calibration_.shifts[k] + step, -kMaxShift, kMaxShift);
      }
      update_predictions();
    }
  }

  LabelInfo label_info_;
  std::unique_ptr<Loss> loss_;
  const ScoreMatrix& oof_scores_;
  ThreadPool& pool_;
  size_t output_count_;
  ScoreMatrix constant_scores_;  // the base scores plus the offsets
  ScoreMatrix scores_;           // calibrated
  ScoreMatrix predictions_;
  Calibration calibration_;
};

}  // namespace

void Calibration::transform_scores(const ScoreMatrix& scores, const ScoreMatrix& constant_scores,
                                   size_t row_count, ScoreMatrix& output) const {
  for (size_t k = 0; k < shifts.size(); ++k) {
    for (size_t row = 0; row < row_count; ++row) {
      const double constant = *constant_scores.data_at(k, row);
      *output.data_at(k, row) = constant + slope * (*scores.data_at(k, row) - constant) + shifts[k];
    }
  }
}

Calibration fit_calibration(const TrainingInput& training_input, const LabelInfo& full_label_info,
                            const TrainingResult& result, const Objective& objective,
                            std::vector<double> base_scores, bool is_exchangeable,
                            ThreadPool& pool) {
  LabelInfo oof_label_info = clip_labels(make_label_info(training_input, result.oof_row_indices),
                                         objective.label_clips, pool);
  const ScoreMatrix empty_scores(0, base_scores.size());  // for a worker with no out-of-fold rows
  return Calibrator(std::move(oof_label_info),
                    result.oof_scores ? *result.oof_scores : empty_scores, objective,
                    std::move(base_scores), pool)
      .fit(full_label_info, is_exchangeable);
}

void apply_calibration(const Calibration& calibration, Model& model) {
  const double slope = calibration.slope;
  for (Node& node : model.nodes) {
    if (auto* ensemble = std::get_if<EnsembleNode>(&node)) {
      for (size_t k = 0; k < ensemble->output_count(); ++k) {
        const double shift = (1 - slope) * calibration.base_scores[k] + calibration.shifts[k];
        ensemble->base_scores[k] = slope * ensemble->base_scores[k] + shift * ensemble->divisor;
      }
      for (Tree& tree : ensemble->trees) {
        for (double& value : tree.values) value *= slope;
      }
    } else if (auto* linear = std::get_if<LinearNode>(&node);
               linear != nullptr && !linear->gains.empty()) {
      for (double& weight : linear->weights) weight *= slope;
      for (double& bias : linear->biases) bias *= slope;
    }
  }
}

}  // namespace gbdt
