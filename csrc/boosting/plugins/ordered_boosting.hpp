// Ordered boosting (Prokhorenkova et al. 2018): splits are chosen from gradients whose scores were
// fitted without the row's label.
//
// Rows are randomly assigned to stages that double in size. Each stage has a supporting model,
// which shares the trees' splits but fits its leaf values on the preceding stages only. The first
// stage has no predecessor, and uses all other stages. The main model fits its leaf values on every
// row, as usual.
#pragma once

#include <vector>

#include "boosting/host_plugin.hpp"

namespace gbdt {

class OrderedBoosting final : public HostPlugin {
 public:
  // `scores` are the raw scores before the first round.
  OrderedBoosting(Loss& loss, const ScoreMatrix& scores, std::vector<double> mean_hessians,
                  uint64_t seed);

  std::optional<HostGradients> compute_gradients(DatasetScores& training_scores,
                                                 uint64_t round_seed, ThreadPool& pool) override;
  void update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) override;

 private:
  static constexpr size_t kStageCount = 5;

  struct SupportingModel {
    ScoreMatrix scores;
    ScoreMatrix gradients;
    ScoreMatrix hessians;
  };

  void update_model_leaves(size_t model_index, size_t tree_output, const LeafUpdateInputs& inputs,
                           Tree& tree);

  const LabelInfo& label_info() const { return loss_.label_info(); }

  Loss& loss_;
  std::vector<double> mean_hessians_;
  std::vector<uint8_t> row_stages_;
  std::vector<SupportingModel> models_;  // by stage, followed by the main model without its scores
  // Each row's derivatives under the supporting model of its stage.
  ScoreMatrix gradients_;
  ScoreMatrix hessians_;
};

}  // namespace gbdt
