#include "loss/score_passes.hpp"

#include <algorithm>
#include <cmath>

#include "predict/link_function.hpp"
#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

struct ExactGradientTotals {
  GradientPair<ExactSum> sums;
  ExactSum absolute_gradient_sum;

  ExactGradientTotals& operator+=(const ExactGradientTotals& other) {
    sums += other.sums;
    absolute_gradient_sum += other.absolute_gradient_sum;
    return *this;
  }
};

}  // namespace

ScoreMatrix allocate_scores(size_t row_count, size_t output_count) {
  require_memory(static_cast<double>(row_count) * (8 * static_cast<double>(output_count) + 10),
                 concat("training ", output_count, " scores for each of ", row_count, " rows"));
  return ScoreMatrix::make_uninitialized(row_count, output_count);
}

void initialize_scores(ScoreMatrix& scores, const Loss& loss, std::span<const double> base_scores,
                       ThreadPool& pool) {
  const std::vector<Column>& offsets = loss.label_info().offsets;
  check_offset_count(offsets.size(), scores.output_count());
  pool.parallel_for_blocks(loss.label_info().row_count, [&](IndexRange block) {
    for (size_t k = 0; k < base_scores.size(); ++k) {
      double* block_scores = scores.data_at(k, block.begin);
      std::fill_n(block_scores, block.size(), 0);
      if (!offsets.empty())
        select_offset_column(offsets, loss.traits().link, k).read(block, block_scores);
      for (size_t i = 0; i < block.size(); ++i) block_scores[i] += base_scores[k];
    }
  });
}

ScoreMatrix copy_scores(const ScoreMatrix& scores, size_t row_count) {
  ScoreMatrix copy = allocate_scores(row_count, scores.output_count());
  for (size_t k = 0; k < scores.output_count(); ++k) {
    std::copy_n(scores.data_at(k, 0), row_count, copy.data_at(k, 0));
  }
  return copy;
}

void copy_score_rows(const ScoreMatrix& source, size_t row_count, ScoreMatrix& destination,
                     size_t first_row, ThreadPool& pool) {
  pool.parallel_for_blocks(row_count, [&](IndexRange block) {
    for (size_t k = 0; k < source.output_count(); ++k) {
      std::copy_n(source.data_at(k, block.begin), block.size(),
                  destination.data_at(k, first_row + block.begin));
    }
  });
}

void apply_link(LinkKind kind, const ScoreMatrix& scores, size_t row_count,
                ScoreMatrix& predictions, ThreadPool& pool) {
  pool.parallel_for_blocks(row_count, [&](IndexRange block) {
    AlignedBuffer<double> values(predictions.output_count() * block.size());
    for (size_t k = 0; k < scores.output_count(); ++k) {
      std::copy_n(scores.data_at(k, block.begin), block.size(), &values[k * block.size()]);
    }
    apply_link(kind, scores.output_count(), block.size(), values.data());
    for (size_t k = 0; k < predictions.output_count(); ++k) {
      std::copy_n(&values[k * block.size()], block.size(), predictions.data_at(k, block.begin));
    }
  });
}

void add_to_scores(const TableView& values, double factor, ScoreMatrix& scores, ThreadPool& pool) {
  pool.parallel_for_blocks(values.row_count, [&](IndexRange block) {
    Block<double> terms;
    for (size_t k = 0; k < values.columns.size(); ++k) {
      values.columns[k].read(block, terms.data());
      double* sums = scores.data_at(k, block.begin);
      for (size_t i = 0; i < block.size(); ++i) sums[i] += factor * terms[i];
    }
  });
}

GradientTotals sum_gradients(const Loss& loss, const ScoreMatrix& scores, size_t output,
                             ThreadPool& pool) {
  const LabelInfo& label_info = loss.label_info();
  const auto totals = label_info.row_distribution.allreduce(
      pool.parallel_sum_blocks(label_info.row_count, [&](IndexRange block) {
        Block<double> gradients;
        Block<double> hessians;
        Block<double> absolute_gradients;
        loss.compute_gradients(scores, output, block, gradients.data(), hessians.data());
        label_info.apply_weights(block, gradients.data());
        label_info.apply_weights(block, hessians.data());
        for (size_t i = 0; i < block.size(); ++i) absolute_gradients[i] = std::abs(gradients[i]);
        return ExactGradientTotals{
            {{gradients.data(), block.size()}, {hessians.data(), block.size()}},
            {absolute_gradients.data(), block.size()}};
      }));
  return {{totals.sums.gradient.value(), totals.sums.hessian.value()},
          totals.absolute_gradient_sum.value()};
}

}  // namespace gbdt
