// The arguments of the kernels that evaluate a loss or a metric for each row.
#pragma once

#include "backend/cuda/device_api.hpp"
#include "boosting/importance_factors.hpp"
#include "loss/pointwise.hpp"
#include "metric/elementwise_metric.hpp"
#include "tree/fixed_point_sum.hpp"

namespace gbdt::cuda {

enum class LossFamily : uint8_t { host_only, pointwise, softmax };

// A loss, and the labels and scores of one dataset. Every matrix is column-major.
struct LossInputs {
  LossFamily family = LossFamily::host_only;
  PointwiseFormula formula = PointwiseFormula::squared_error;
  LinkKind link = LinkKind::identity;
  bool has_class_indices = false;
  size_t row_count = 0;
  size_t output_count = 0;
  size_t label_column_count = 0;
  double hessian_factor = 1;           // of the softmax loss
  const double* parameters = nullptr;  // of a pointwise loss, by output
  const double* labels = nullptr;
  const double* weights = nullptr;  // null if all are 1
  const double* scores = nullptr;
};

// The current round's derivatives.
struct GradientInputs {
  LossInputs loss;
  const double* log_normalizers = nullptr;  // of the softmax loss
  // If not null, these unweighted derivatives replace those of `loss`.
  const double* host_gradients = nullptr;
  const double* host_hessians = nullptr;
};

// One thread for each row.
struct ComputeLogNormalizersArguments {
  static constexpr KernelId kKernel = KernelId::compute_log_normalizers;

  LossInputs loss;
  double* out;
};

// One thread for each element of `out`.
struct GatherGradientsArguments {
  static constexpr KernelId kKernel = KernelId::gather_gradients;

  GradientInputs inputs;
  size_t first_output;
  size_t output_count;
  const RowIndex* row_indices;
  size_t row_count;
  GradientPair<double>* out;  // by output, then row
};

// One block for each kTileRows rows.
struct SampleRowsArguments {
  static constexpr KernelId kKernel = KernelId::sample_rows;

  GradientInputs inputs;
  size_t first_output;
  size_t output_count;
  uint64_t seed;
  double fraction;
  const ImportanceFactors* importances;  // null unless sampling is gradient-based
  double* importance_weights;            // likewise
  float* covers;                         // null if all are 1
  RowIndex* sampled_rows;
  uint32_t* sampled_row_count;  // initially 0
};

// Initially 0. The bit patterns of non-negative doubles are ordered like their values.
struct OutlierStatistics {
  uint64_t count;
  uint64_t max_gradient_bits;
  uint64_t max_hessian_bits;
  uint64_t inverted_invalid_row;  // the bitwise complement of the first row that is not summable
};

// A packed gradient is as in tree/packed_gradient.hpp, except that an outlier has only kOutlierFlag
// and, in its low 32 bits, its index in its output's table of outliers.
struct QuantizedOutput {
  QuantizationScale scale;
  uint64_t rounding_seed;
  uint64_t* packed_gradients;  // by row
  FixedPointSum* outliers;
  size_t outlier_capacity;  // further outliers are counted and not stored
};

// One thread for each row.
struct QuantizeGradientsArguments {
  static constexpr KernelId kKernel = KernelId::quantize_gradients;

  GradientInputs inputs;
  size_t first_output;
  size_t output_count;
  const double* importance_weights;  // null if all are 1
  const QuantizedOutput* outputs;
  OutlierStatistics* statistics;  // by output
};

// The ExactSum of one block's terms. Initially 0.
struct PartialSum {
  int64_t slice_sums[ExactSum::kSliceCount];
  int32_t top_slice;
  bool has_overflow;  // a term is not below ExactSum::kOverflowThreshold
};

// One block for each kTileRows rows.
struct SumMetricArguments {
  static constexpr KernelId kKernel = KernelId::sum_metric;

  LossInputs loss;
  ElementwiseMetric metric;  // `none` selects the loss
  size_t label_column;       // of a regression metric
  PartialSum* out;           // by block
};

}  // namespace gbdt::cuda
