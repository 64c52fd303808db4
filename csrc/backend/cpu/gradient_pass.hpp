// The pass over the rows that starts a tree: computes their gradients, samples the rows, quantizes
// the gradients and resets the row partitioner. All four steps run on one block while it is in
// cache.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/quantized_gradients.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt {

// The origin of a round's gradients.
struct GradientSource {
  const Loss& loss;
  const ScoreMatrix& scores;
  std::optional<HostGradients> host_gradients{};  // if set, replaces the loss's derivatives
};

class GradientPass {
 public:
  GradientPass(const GradientSource& source, SamplingConfig sampling, RowPartitioner& partitioner,
               QuantizedGradients& quantized_gradients, ThreadPool& pool);

  // These implement the TreeBackend functions of the same names.
  void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                        GradientBlock& out);
  std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan);

  // Each sampled row's weight, including any importance weight. Empty if all weights are 1.
  std::span<const float> covers() const { return covers_.span(); }

 private:
  struct Scratch {
    GradientBlock gradient_block;
    GradientBlock sample_block;  // the rows of `gradient_block` that are sampled by gradient
    AlignedBuffer<uint8_t> excluded_mask;
  };

  size_t output_count() const { return quantized_gradients_.output_count(); }
  const RowDistribution& row_distribution() const {
    return source_.loss.label_info().row_distribution;
  }
  void compute_gradients(size_t first_output, IndexRange block, GradientBlock& out) const;
  void quantize_shard(const GradientPlan& plan, size_t shard, size_t thread_index);
  void quantize_all_rows(const GradientPlan& plan, IndexRange block, GradientBlock& gradient_block);
  void sample_uniformly(const GradientPlan& plan, IndexRange block, uint8_t* excluded_mask) const;
  void quantize_gradient_sample(const GradientPlan& plan, IndexRange block, Scratch& scratch,
                                uint8_t* excluded_mask);

  const GradientSource& source_;
  SamplingConfig sampling_;
  RowPartitioner& partitioner_;
  QuantizedGradients& quantized_gradients_;
  ThreadPool& pool_;
  AlignedBuffer<float> covers_;
  std::vector<Scratch> scratch_;  // by thread
};

}  // namespace gbdt
