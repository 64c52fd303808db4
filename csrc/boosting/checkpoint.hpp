// Saves each tree of a booster, so that an interrupted fit can resume. The fit then runs again from
// its start, and loads the saved trees instead of growing them.
//
// A distributed fit saves its trees in order, through its Communicator. Any other fit saves them in
// a CheckpointFile, under a key that is a hash of everything on which the tree depends. The order
// of trials, folds and threads is therefore irrelevant, and the tree of another fit is never found.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "boosting/checkpoint_file.hpp"
#include "boosting/fingerprint.hpp"
#include "loss/loss.hpp"
#include "predict/engines/split_sequence.hpp"
#include "training_data/scored_dataset.hpp"

namespace gbdt {

// A tree, and its splits as conditions on bins.
struct FittedTree {
  Tree tree;
  std::vector<BinnedSplit> splits;
};

// Without a cluster or a file, it saves nothing and loads nothing.
class TreeCheckpoint {
 public:
  // Collective.
  TreeCheckpoint(std::span<const Feature> features, const LabelInfo& label_info);

  // Makes a single-process booster use `file`. `linear_scores` are those that its first round adds
  // to the scores of `training`.
  void attach_file(CheckpointFile& file, const BoostingParameters& parameters,
                   const ScoredDataset& training, const TableView& linear_scores,
                   const LabelInfo& label_info);

  // These add the inputs of a round that the parameters do not determine: a learning rate that a
  // callback may have set, and the gradients of a user's loss function.
  void record_learning_rate(double learning_rate);
  void record_gradients(const Loss& loss, const ScoreMatrix& scores, ThreadPool& pool);

  // `seed` identifies the round and the tree. The trees of a round may call these concurrently.
  void save_tree(uint64_t seed, const FittedTree& fitted_tree) const;
  // On a cluster, throws InputError if the next saved tree was grown on other data.
  std::optional<FittedTree> load_tree(uint64_t seed) const;

 private:
  Communicator& communicator_;
  CheckpointFile* file_ = nullptr;
  Fingerprint fingerprint_;
};

}  // namespace gbdt
