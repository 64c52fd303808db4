#include "boosting/gradient_planner.hpp"

#include <algorithm>
#include <cmath>

#include "boosting/sampling_kernels.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

constexpr size_t kProbeChunkRows = 16;  // the probe samples chunks of consecutive rows
constexpr size_t kProbeRows = 512;
constexpr size_t kSamplingProbeRows = 4096;
// The weight of hessians relative to gradients of the same mean magnitude. It is positive so that
// rows with zero gradient can be sampled.
constexpr double kHessianImportance = 0.3;

// Keeps a factor finite, so that its product with a derivative of 0 is 0.
constexpr double kMaxImportanceFactor = 0x1p1000;

// These values seed random streams. Output k is rounded with stream kRoundingStream + k.
enum GradientStream : uint8_t { kProbeStream, kRowSamplingStream, kRoundingStream };

}  // namespace

GradientPlanner::GradientPlanner(const Loss& loss, const TreeConfig& config)
    : loss_(loss),
      sampling_(config.sampling),
      output_count_(config.output_count),
      max_probe_rows_(sampling_.is_gradient_based ? kSamplingProbeRows : kProbeRows),
      probe_(output_count_, max_probe_rows_),
      plan_{.importances = std::vector<ImportanceFactors>(output_count_),
            .scales = std::vector<QuantizationScale>(output_count_),
            .rounding_seeds = std::vector<uint64_t>(output_count_)} {}

const GradientPlan& GradientPlanner::make_plan(TreeBackend& backend, size_t first_output,
                                               uint64_t seed, uint64_t sample_seed) {
  plan_.first_output = first_output;
  plan_.sampling_seed = derive_seed(sample_seed, kRowSamplingStream);
  const size_t row_count = gather_probe(backend, derive_seed(seed, kProbeStream));
  if (sampling_.is_gradient_based) fit_sampling_threshold(row_count);
  for (size_t k = 0; k < output_count_; ++k) {
    plan_.scales[k] =
        choose_quantization_scale({probe_.gradients(k), row_count}, {probe_.hessians(k), row_count},
                                  loss_.traits().is_heavy_tailed);
    plan_.rounding_seeds[k] = derive_seed(seed, kRoundingStream + k);
  }
  return plan_;
}

// Fills `probe_`, and returns its number of rows.
size_t GradientPlanner::gather_probe(TreeBackend& backend, uint64_t seed) {
  const RowDistribution& row_distribution = loss_.label_info().row_distribution;
  const IndexRange all_rows{0, row_distribution.global_row_count()};
  const size_t total_chunk_count = ceil_div(all_rows.size(), kProbeChunkRows);
  const size_t probe_chunk_count = std::min(total_chunk_count, max_probe_rows_ / kProbeChunkRows);
  probe_ranges_.clear();
  size_t row_count = 0;
  for (size_t i = 0; i < probe_chunk_count; ++i) {
    const IndexRange chunk = all_rows.get_chunk(
        sample_stratified_index(seed, i, probe_chunk_count, total_chunk_count), kProbeChunkRows);
    row_distribution.for_each_partition_range(
        row_distribution.to_local_range(chunk), [&](IndexRange rows, size_t first_global_row) {
          probe_ranges_.push_back({rows, row_count + first_global_row - chunk.begin});
        });
    row_count += chunk.size();
  }
  // Each worker writes only its local rows, and the allreduce sums the buffers.
  std::ranges::fill(probe_.values(), 0.0);
  backend.gather_gradients(plan_.first_output, probe_ranges_, probe_);
  row_distribution.allreduce_sum(probe_.values());
  return row_count;
}

// Divides by the probe's totals, so that sampling is independent of the target's unit. The outputs
// share the totals, except the Gaussian loss's two, whose derivatives have different units.
void GradientPlanner::normalize_importances(size_t row_count) {
  const size_t group_size = loss_.traits().link == LinkKind::mean_and_std ? 1 : output_count_;
  for (size_t first = 0; first < output_count_; first += group_size) {
    GradientPair<double> total{1 / kMaxImportanceFactor, 1 / kMaxImportanceFactor};
    for (size_t k = first; k < first + group_size; ++k) {
      for (size_t i = 0; i < row_count; ++i) {
        total += {std::abs(probe_.gradients(k)[i]), probe_.hessians(k)[i]};
      }
    }
    std::fill_n(&plan_.importances[first], group_size,
                ImportanceFactors{1 / total.gradient, kHessianImportance / total.hessian});
  }
}

// Finds the threshold at which the probe's probabilities sum to sampling_.fraction * row_count.
// Then applies the importance weights to the probe, as if every row had been sampled.
void GradientPlanner::fit_sampling_threshold(size_t row_count) {
  const SamplingKernels& kernels = get_kernels<SamplingKernels>();
  normalize_importances(row_count);
  AlignedBuffer<double> norms(row_count);
  compute_sampling_probabilities(probe_, plan_.importances, row_count, norms.data());
  const double expected_count = sampling_.fraction * static_cast<double>(row_count);
  // Fixed-point iteration on factor = 1 / threshold. Capping a row's probability at 1 raises those
  // of the other rows, so each iteration caps more rows.
  double factor = 0;
  for (int iteration = 0; iteration < 16; ++iteration) {
    const auto [capped_count, uncapped_sum] = kernels.summarize_capped_norms(norms.span(), factor);
    const double next_factor =
        uncapped_sum > 0 ? (expected_count - capped_count) / uncapped_sum : std::max(factor, 1.0);
    const bool has_converged = next_factor < 1.001 * factor;
    factor = std::max(factor, next_factor);
    if (has_converged) break;
  }
  for (auto& [gradient_factor, hessian_factor] : plan_.importances) {
    gradient_factor = std::min(gradient_factor * factor, kMaxImportanceFactor);
    hessian_factor = std::min(hessian_factor * factor, kMaxImportanceFactor);
  }
  AlignedBuffer<double> weights = std::move(norms);  // each norm is converted in place
  for (double& value : weights.span()) value = value > 0 ? std::max(1 / (value * factor), 1.0) : 0;
  apply_row_weights(probe_, output_count_, weights.data(), row_count);
}

}  // namespace gbdt
