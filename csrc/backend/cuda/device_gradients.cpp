#include "backend/cuda/device_gradients.hpp"

#include <bit>

#include "tree/outlier_quantization.hpp"

namespace gbdt::cuda {

DeviceGradients::DeviceGradients(const GradientInputs& inputs, const TreeConfig& config,
                                 Stream& stream)
    : inputs_(inputs),
      sampling_(config.sampling),
      stream_(stream),
      outputs_(config.output_count),
      packed_gradients_(stream.device(), config.output_count * row_count()),
      outlier_tables_(config.output_count),
      statistics_(stream.device(), config.output_count),
      sampled_row_count_(stream.device(), 1) {
  sampling_.is_gradient_based &= sampling_.is_enabled();
  if (sampling_.is_gradient_based) importance_weights_ = {stream.device(), row_count()};
  if (sampling_.is_gradient_based || inputs.loss.weights != nullptr)
    covers_ = {stream.device(), row_count()};
  for (size_t k = 0; k < outputs_.size(); ++k)
    outputs_[k].packed_gradients = packed_gradients_.data() + k * row_count();
}

void DeviceGradients::gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                                       GradientBlock& out) {
  std::vector<RowIndex> rows;
  for (const GatherRange& range : ranges) {
    for (size_t row = range.rows.begin; row < range.rows.end; ++row) rows.push_back(row);
  }
  const size_t value_count = outputs_.size() * rows.size();
  stream_.launch(
      GatherGradientsArguments{.inputs = inputs_,
                               .first_output = first_output,
                               .output_count = outputs_.size(),
                               .row_indices = stream_.stage(rows),
                               .row_count = rows.size(),
                               .out = gathered_gradients_.reserve(stream_.device(), value_count)},
      ceil_div(value_count, kThreadsPerBlock));
  auto next = stream_.read(gathered_gradients_.data(), value_count).begin();
  for (size_t k = 0; k < outputs_.size(); ++k) {
    for (const GatherRange& range : ranges) {
      for (size_t i = 0; i < range.rows.size(); ++i, ++next) {
        out.gradients(k)[range.destination + i] = next->gradient;
        out.hessians(k)[range.destination + i] = next->hessian;
      }
    }
  }
}

size_t DeviceGradients::sample_rows(const GradientPlan& plan, RowIndex* sampled_rows) {
  stream_.fill_zero(sampled_row_count_.data(), 1);
  stream_.launch(
      SampleRowsArguments{
          .inputs = inputs_,
          .first_output = plan.first_output,
          .output_count = outputs_.size(),
          .seed = plan.sampling_seed,
          .fraction = sampling_.fraction,
          .importances = sampling_.is_gradient_based ? stream_.stage(plan.importances) : nullptr,
          .importance_weights = importance_weights_.data(),
          .covers = covers_.data(),
          .sampled_rows = sampled_rows,
          .sampled_row_count = sampled_row_count_.data()},
      ceil_div(row_count(), kTileRows));
  return sampling_.is_enabled() ? stream_.read(sampled_row_count_.data(), 1)[0] : row_count();
}

std::vector<QuantizationScale> DeviceGradients::quantize_gradients(const GradientPlan& plan) {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    outputs_[k].scale = plan.scales[k];
    outputs_[k].rounding_seed = plan.rounding_seeds[k];
  }
  for (bool is_complete = false; !is_complete;) {
    stream_.fill_zero(statistics_.data(), outputs_.size());
    stream_.launch(QuantizeGradientsArguments{.inputs = inputs_,
                                              .first_output = plan.first_output,
                                              .output_count = outputs_.size(),
                                              .importance_weights = importance_weights_.data(),
                                              .outputs = stream_.stage(outputs_),
                                              .statistics = statistics_.data()},
                   ceil_div(row_count(), kThreadsPerBlock));
    const auto statistics = stream_.read(statistics_.data(), outputs_.size());
    is_complete = true;
    for (size_t k = 0; k < outputs_.size(); ++k) is_complete &= accept_outliers(k, statistics[k]);
  }
  std::vector<QuantizationScale> scales(outputs_.size());
  std::ranges::transform(outputs_, scales.begin(), &QuantizedOutput::scale);
  return scales;
}

bool DeviceGradients::accept_outliers(size_t output_index, const OutlierStatistics& statistics) {
  if (statistics.inverted_invalid_row != 0)
    throw_non_finite_gradient(~statistics.inverted_invalid_row);
  QuantizedOutput& output = outputs_[output_index];
  const bool fits_scale =
      ensure_scale_fits_outliers(output.scale, static_cast<double>(statistics.count),
                                 {std::bit_cast<double>(statistics.max_gradient_bits),
                                  std::bit_cast<double>(statistics.max_hessian_bits)});
  if (statistics.count <= output.outlier_capacity) return fits_scale;
  output.outliers = outlier_tables_[output_index].reserve(stream_.device(), 2 * statistics.count);
  output.outlier_capacity = outlier_tables_[output_index].size();
  return false;
}

}  // namespace gbdt::cuda
