// Features that each fit learns from its training labels before the first tree: target encodings,
// text scores and the linear term. The trees of a warm start are also evaluated here, because they
// read the target encodings.
#pragma once

#include <optional>
#include <vector>

#include "features/target_encoding.hpp"
#include "features/warm_start.hpp"
#include "loss/loss.hpp"
#include "training_data/binned_subset.hpp"
#include "training_data/scored_dataset.hpp"

namespace gbdt {

class SupervisedFeatures {
 public:
  // Fits the features on `subset`, and appends them to `training`, whose scores must be the base
  // scores. `init_model` may be null.
  SupervisedFeatures(const BinnedSubset& subset, ScoredDataset& training, Loss& loss,
                     const Model* init_model, double learning_rate, uint64_t seed,
                     ThreadPool& pool);

  // Appends the inference-time features of `subset` to `scored_dataset`, and adds the trees of any
  // warm start to its scores. Returns the outputs of the linear term, or a table with no columns if
  // there is no linear term.
  TableView append_features(const BinnedSubset& subset, ScoredDataset& scored_dataset) const;

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::optional<LinearNode>& get_linear_term() const {
    return warm_start_ ? warm_start_->linear_term : linear_term_;
  }
  TableView compute_training_linear_scores() const {
    return compute_linear_scores(training_subset_, target_encoder_.ordered_values);
  }
  std::vector<Tree> release_init_trees();

 private:
  std::vector<SlotIndex> select_linear_inputs() const;
  TableView compute_linear_scores(const BinnedSubset& subset,
                                  const TableView& encoded_values) const;
  void append_encoded_features(const BinnedSubset& subset, const TableView& encoded_values,
                               ScoredDataset& scored_dataset) const;

  const BinnedSubset& training_subset_;
  ThreadPool& pool_;
  TargetEncoder target_encoder_;
  std::vector<Node> nodes_;
  std::optional<LinearNode> linear_term_;
  std::optional<WarmStartModel> warm_start_;
};

}  // namespace gbdt
