#include "autotune/effective_rows.hpp"

#include <algorithm>
#include <cmath>

#include "loss/base_score.hpp"
#include "loss/score_passes.hpp"

namespace gbdt {

double compute_imbalance_ratio(const Objective& objective, const LabelInfo& label_info,
                               ThreadPool& pool) {
  constexpr double kNormalRatio = 1.5;      // the ratio for a normal target: about pi / 2
  constexpr double kDominanceRowCount = 4;  // one large weight must not count as imbalance
  const LossAtBaseScore base(objective, label_info, pool);
  const Loss& loss = *base.loss;
  const ScoreMatrix& scores = base.scores;
  std::vector<double> magnitudes(label_info.row_count);
  for (size_t k = 0; k < scores.output_count(); ++k) {
    // Softmax outputs have a common scale. Other outputs are normalized separately.
    const double scale = loss.traits().link == LinkKind::softmax
                             ? 1
                             : sum_gradients(loss, scores, k, pool).absolute_gradient_sum;
    const ScoreMatrix derivatives = compute_weighted_gradients(loss, scores, k, pool);
    for (size_t row = 0; scale > 0 && row < label_info.row_count; ++row)
      magnitudes[row] += std::abs(*derivatives.data_at(0, row)) / scale;
  }
  const double cap = find_dominance_cap(
      label_info, kDominanceRowCount,
      [&](IndexRange block, double* out) {
        std::copy_n(&magnitudes[block.begin], block.size(), out);
      },
      pool);
  const auto sum_powers = [&](bool is_squared) {
    const ExactSum local_sum =
        pool.parallel_sum_blocks(label_info.row_count, [&](IndexRange block) {
          Block<double> values;
          for (size_t i = 0; i < block.size(); ++i) {
            const double magnitude = std::min(magnitudes[block.begin + i], cap);
            values[i] = is_squared ? magnitude * magnitude : magnitude;
          }
          return ExactSum(values.data(), block.size());
        });
    return label_info.row_distribution.allreduce(local_sum).value();
  };
  const double sum = sum_powers(false);
  const double ratio = label_info.total_row_count() * sum_powers(true) / (sum * sum) / kNormalRatio;
  // `ratio` is NaN for a constant target.
  return ratio > 1 ? std::min(ratio, label_info.total_row_count()) : 1;
}

}  // namespace gbdt
