#include "predict/link_function.hpp"

#include <algorithm>

#include "data/column.hpp"
#include "runtime/error.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

void apply_softmax(size_t score_count, size_t row_count, double* values) {
  const auto for_each_score = [&](const auto& visit) {
    for (size_t k = 0; k < score_count; ++k) {
      for (size_t row = 0; row < row_count; ++row) visit(row, values[k * row_count + row]);
    }
  };
  Block<double> maxima;
  Block<double> sums;
  std::copy_n(values, row_count, maxima.data());
  std::fill_n(sums.data(), row_count, 0.0);
  for_each_score([&](size_t row, double score) { maxima[row] = std::max(maxima[row], score); });
  for_each_score([&](size_t row, double& score) { score -= maxima[row]; });
  get_kernels<MathKernels>().exp(values, score_count * row_count);
  for_each_score([&](size_t row, double exponential) { sums[row] += exponential; });
  for_each_score([&](size_t row, double& exponential) { exponential /= sums[row]; });
}

// Evaluates a sigmoid for each class, because 1 - p would round a small probability to 0.
void apply_two_class_sigmoid(size_t row_count, double* values) {
  for (size_t row = 0; row < row_count; ++row) {
    values[row_count + row] = values[row];
    values[row] = -values[row];
  }
  get_kernels<MathKernels>().sigmoid(values, 2 * row_count);
}

// Bubble-sorts the scores of each row. Quantiles seldom cross, so one pass is usually enough.
void sort_row_scores(size_t score_count, size_t row_count, double* values) {
  for (bool has_swapped = true; has_swapped;) {
    has_swapped = false;
    for (size_t i = row_count; i < score_count * row_count; ++i) {
      if (values[i - row_count] > values[i]) {
        std::swap(values[i - row_count], values[i]);
        has_swapped = true;
      }
    }
  }
}

}  // namespace

void check_offset_count(size_t offset_count, size_t score_count) {
  if (offset_count > 1 && offset_count != score_count)
    throw_input_error(ErrorArgument{"offset"}, " has ", offset_count,
                      " columns, but the model has ", score_count, " raw scores");
}

Column select_offset_column(std::span<const Column> offsets, LinkKind kind, size_t score_index) {
  if (score_index < offsets.size()) return offsets[score_index];
  return kind == LinkKind::mean_and_std ? Column::make_zeros() : offsets[0];
}

void apply_link(LinkKind kind, size_t score_count, size_t row_count, double* values) {
  switch (kind) {
    case LinkKind::identity:
      break;
    case LinkKind::exp:
      get_kernels<MathKernels>().exp(values, score_count * row_count);
      break;
    case LinkKind::two_classes:
      apply_two_class_sigmoid(row_count, values);
      break;
    case LinkKind::sigmoid:
      get_kernels<MathKernels>().sigmoid(values, score_count * row_count);
      break;
    case LinkKind::sorted:
      sort_row_scores(score_count, row_count, values);
      break;
    case LinkKind::mean_and_std:
      get_kernels<MathKernels>().exp(values + row_count, row_count);
      break;
    case LinkKind::log:
      for (double& value : std::span(values, score_count * row_count))
        value = std::max(value, kMinProbability);
      get_kernels<MathKernels>().log(values, score_count * row_count);
      break;
    case LinkKind::softmax:
      apply_softmax(score_count, row_count, values);
      break;
  }
}

}  // namespace gbdt
