#include "backend/cpu/gradient_pass.hpp"

#include <algorithm>

#include "backend/cpu/row_sampling_kernels.hpp"
#include "boosting/sampling_kernels.hpp"
#include "runtime/assert.hpp"

namespace gbdt {

GradientPass::GradientPass(const GradientSource& source, SamplingConfig sampling,
                           RowPartitioner& partitioner, QuantizedGradients& quantized_gradients,
                           ThreadPool& pool)
    : source_(source),
      sampling_(sampling),
      partitioner_(partitioner),
      quantized_gradients_(quantized_gradients),
      pool_(pool) {
  const LabelInfo& label_info = source.loss.label_info();
  const bool has_importance_weights = sampling.is_enabled() && sampling.is_gradient_based;
  if (has_importance_weights || !label_info.weights.empty()) {
    covers_ = AlignedBuffer<float>(label_info.row_count);
  }
  if (!has_importance_weights) std::ranges::copy(label_info.weights.span(), covers_.data());
  const size_t mask_size = sampling.is_enabled() ? partitioner.get_shard_range(0).size() : 0;
  for (size_t i = 0; i < pool.size(); ++i) {
    scratch_.push_back(
        {.gradient_block = GradientBlock(output_count(), kBlockRows),
         .sample_block = GradientBlock(has_importance_weights ? output_count() : 0, kBlockRows),
         .excluded_mask = AlignedBuffer<uint8_t>(mask_size)});
  }
}

void GradientPass::gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                                    GradientBlock& out) {
  // Kernels write whole vectors, so each range is computed in scratch memory and then copied.
  GradientBlock& block = scratch_[0].gradient_block;
  for (const auto& [rows, destination] : ranges) {
    compute_gradients(first_output, rows, block);
    for (size_t k = 0; k < output_count(); ++k) {
      std::copy_n(block.gradients(k), rows.size(), out.gradients(k) + destination);
      std::copy_n(block.hessians(k), rows.size(), out.hessians(k) + destination);
    }
  }
}

std::vector<QuantizationScale> GradientPass::quantize_gradients(const GradientPlan& plan) {
  GBDT_ASSERT(plan.scales.size() == output_count() && plan.rounding_seeds.size() == output_count());
  for (size_t k = 0; k < output_count(); ++k) quantized_gradients_.set_scale(k, plan.scales[k]);
  do {
    pool_.parallel_for(partitioner_.shard_count(), [&](size_t shard, size_t thread_index) {
      quantize_shard(plan, shard, thread_index);
    });
  } while (!quantized_gradients_.finalize_outliers());
  std::vector<QuantizationScale> scales(output_count());
  for (size_t k = 0; k < output_count(); ++k) scales[k] = quantized_gradients_.scale(k);
  return scales;
}

void GradientPass::compute_gradients(size_t first_output, IndexRange block,
                                     GradientBlock& out) const {
  GBDT_ASSERT(block.size() <= kBlockRows && block.end <= source_.loss.label_info().row_count);
  GBDT_ASSERT(first_output + output_count() <= source_.loss.traits().output_count);
  for (size_t k = 0; k < output_count(); ++k) {
    const size_t output = first_output + k;
    if (const std::optional<HostGradients>& host = source_.host_gradients) {
      std::copy_n(host->gradients->data_at(output, block.begin), block.size(), out.gradients(k));
      std::copy_n(host->hessians->data_at(output, block.begin), block.size(), out.hessians(k));
    } else {
      source_.loss.compute_gradients(source_.scores, output, block, out.gradients(k),
                                     out.hessians(k));
    }
  }
  const AlignedBuffer<double>& weights = source_.loss.label_info().weights;
  if (!weights.empty()) apply_row_weights(out, output_count(), &weights[block.begin], block.size());
}

void GradientPass::quantize_shard(const GradientPlan& plan, size_t shard, size_t thread_index) {
  Scratch& scratch = scratch_[thread_index];
  const IndexRange range = partitioner_.get_shard_range(shard);
  quantized_gradients_.clear_outliers(shard);
  for_each_block(range, [&](IndexRange block) {
    compute_gradients(plan.first_output, block, scratch.gradient_block);
    if (!sampling_.is_enabled()) {
      quantize_all_rows(plan, block, scratch.gradient_block);
      return;
    }
    uint8_t* excluded_mask = &scratch.excluded_mask[block.begin - range.begin];
    if (sampling_.is_gradient_based) {
      quantize_gradient_sample(plan, block, scratch, excluded_mask);
    } else {
      sample_uniformly(plan, block, excluded_mask);
      quantize_all_rows(plan, block, scratch.gradient_block);
    }
  });
  partitioner_.reset_shard(shard, sampling_.is_enabled() ? scratch.excluded_mask.data() : nullptr,
                           thread_index);
}

void GradientPass::quantize_all_rows(const GradientPlan& plan, IndexRange block,
                                     GradientBlock& gradient_block) {
  for (size_t k = 0; k < output_count(); ++k) {
    quantized_gradients_.quantize_block(k, block, gradient_block.gradients(k),
                                        gradient_block.hessians(k), plan.rounding_seeds[k]);
  }
}

void GradientPass::sample_uniformly(const GradientPlan& plan, IndexRange block,
                                    uint8_t* excluded_mask) const {
  const auto uniforms = row_distribution().sample_uniform_block(plan.sampling_seed, block);
  get_kernels<RowSamplingKernels>().exclude_rows(uniforms.data(), sampling_.fraction, block.size(),
                                                 excluded_mask);
}

// Only the selection of candidates reads every row. The square root, the division, the rounding
// and the stores cost time in proportion to the sample.
void GradientPass::quantize_gradient_sample(const GradientPlan& plan, IndexRange block,
                                            Scratch& scratch, uint8_t* excluded_mask) {
  const RowSamplingKernels& kernels = get_kernels<RowSamplingKernels>();
  GradientBlock& sample = scratch.sample_block;
  const auto block_uniforms = row_distribution().sample_uniform_block(plan.sampling_seed, block);
  std::array<uint16_t, kBlockRows + 64> offset_storage;  // with padding for one vector
  const std::span offsets(
      offset_storage.data(),
      kernels.select_candidates(scratch.gradient_block, plan.importances, block_uniforms.data(),
                                block.size(), offset_storage.data()));
  Block<double> weights;
  kernels.gather_sample(scratch.gradient_block, plan.importances, block_uniforms.data(), offsets,
                        sample, weights.data());

  Block<uint32_t> global_rows;
  size_t index = 0;
  row_distribution().for_each_partition_range(block, [&](IndexRange rows, size_t first_global_row) {
    const size_t origin = first_global_row - (rows.begin - block.begin);
    for (; index < offsets.size() && block.begin + offsets[index] < rows.end; ++index) {
      global_rows[index] = static_cast<uint32_t>(origin + offsets[index]);
    }
  });
  for (size_t k = 0; k < output_count(); ++k) {
    Block<float> uniforms;
    kernels.sample_uniforms(plan.rounding_seeds[k], {global_rows.data(), offsets.size()},
                            uniforms.data());
    quantized_gradients_.quantize_rows(k, block.begin, offsets, sample.gradients(k),
                                       sample.hessians(k), uniforms.data());
  }

  const LabelInfo& label_info = source_.loss.label_info();
  float* covers = &covers_[block.begin];
  std::fill_n(excluded_mask, block.size(), 1);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const size_t offset = offsets[i];
    covers[offset] = static_cast<float>(weights[i] * label_info.get_weight(block.begin + offset));
    excluded_mask[offset] = weights[i] == 0 ? 1 : 0;
  }
}

}  // namespace gbdt
