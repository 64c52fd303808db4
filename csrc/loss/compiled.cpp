#include "loss/compiled.hpp"

#include <algorithm>
#include <cmath>

namespace gbdt {
namespace {

// With one output, gradients are computed on demand for each block and are never stored.
class SingleOutputLoss final : public Loss {
 public:
  SingleOutputLoss(const LabelInfo& label_info, LossTraits traits, CompiledLossCallback callback)
      : Loss(label_info, traits), callback_(callback) {}

  void compute_gradients(const ScoreMatrix& scores, size_t /*output*/, IndexRange block,
                         double* gradients, double* hessians) const override {
    Block<double> labels;
    label_info().labels[0].read(block, labels.data());
    callback_.function(block.size(), 1, labels.data(), scores.data_at(0, block.begin), gradients,
                       hessians, callback_.context);
    for (size_t i = 0; i < block.size(); ++i) hessians[i] = std::abs(hessians[i]);
  }

  void compute_losses(const ScoreMatrix& /*scores*/, IndexRange /*block*/,
                      double* /*out*/) const override {
    throw std::logic_error("compute_losses() requires a loss constructed with is_evaluated=true");
  }

 private:
  CompiledLossCallback callback_;
};

}  // namespace

std::unique_ptr<Loss> make_compiled_loss(const LabelInfo& label_info, LossTraits traits,
                                         CompiledLossCallback callback, bool is_evaluated) {
  if (traits.output_count == 1 && !is_evaluated)
    return std::make_unique<SingleOutputLoss>(label_info, traits, callback);
  const auto compute_all_gradients = [callback](const LabelInfo& loss_label_info,
                                                const ScoreMatrix& scores, ScoreMatrix& gradients,
                                                ScoreMatrix& hessians, ThreadPool& pool) {
    pool.parallel_for_blocks(loss_label_info.row_count, [&](IndexRange block) {
      const size_t row_count = block.size();
      // Four arrays of equal size: there are never more label columns than outputs.
      const size_t array_size = row_count * scores.output_count();
      AlignedBuffer<double> scratch(4 * array_size);
      double* block_labels = scratch.data();
      double* block_scores = block_labels + array_size;
      double* block_gradients = block_scores + array_size;
      double* block_hessians = block_gradients + array_size;
      for (size_t k = 0; k < loss_label_info.labels.size(); ++k)
        loss_label_info.labels[k].read(block, block_labels + k * row_count);
      for (size_t k = 0; k < scores.output_count(); ++k)
        std::copy_n(scores.data_at(k, block.begin), row_count, block_scores + k * row_count);
      callback.function(row_count, scores.output_count(), block_labels, block_scores,
                        block_gradients, block_hessians, callback.context);
      for (size_t k = 0; k < scores.output_count(); ++k) {
        std::copy_n(block_gradients + k * row_count, row_count, gradients.data_at(k, block.begin));
        std::copy_n(block_hessians + k * row_count, row_count, hessians.data_at(k, block.begin));
      }
    });
  };
  return std::make_unique<CustomLoss>(label_info, traits, compute_all_gradients, is_evaluated);
}

}  // namespace gbdt
