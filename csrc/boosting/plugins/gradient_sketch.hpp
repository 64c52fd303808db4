// Grows one tree for all classes from a sketch of their gradients (compare SketchBoost, Iosipoi and
// Vakhrushev 2022), so that the cost of the split search is independent of the class count.
//
// Each round divides the classes at random among the sketch's outputs, and gives each class a sign.
// An output's gradient is the signed sum of its classes' gradients, and its hessian is the sum of
// their hessians: the derivatives of the loss along that direction. The back end samples the rows
// and grows the tree on these outputs. Each leaf then gets the Newton step of every class.
#pragma once

#include <vector>

#include "boosting/host_plugin.hpp"
#include "loss/softmax.hpp"

namespace gbdt {

class GradientSketch final : public HostPlugin {
 public:
  // The labels of `loss` are class indices. `config.output_count` is the size of the sketch.
  GradientSketch(const SoftmaxLoss& loss, const TreeConfig& config, const BaseScore& base_score);

  std::optional<HostGradients> compute_gradients(DatasetScores& training_scores,
                                                 uint64_t round_seed, ThreadPool& pool) override;
  void update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) override;

 private:
  const LabelInfo& label_info() const { return loss_.label_info(); }
  size_t class_count() const { return loss_.traits().output_count; }
  // Returns the fixed-point sums of each leaf: the gradient of each class, and then each hessian
  // without the loss's factor. Each of the two parts is padded. Collective.
  std::vector<int64_t> sum_leaves(const LeafRows& rows, double fixed_point_factor,
                                  ThreadPool& pool) const;

  const SoftmaxLoss& loss_;
  const TreeConfig& config_;
  std::vector<double> min_hessians_;  // by class
  SplitEvaluator class_evaluator_;
  AlignedBuffer<uint32_t> row_classes_;
  AlignedBuffer<float> probabilities_;  // by row, then class
  ScoreMatrix gradients_;
  ScoreMatrix hessians_;
};

}  // namespace gbdt
