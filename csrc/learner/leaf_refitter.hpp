// The passes over the rows that refit_leaves() makes. Each block of rows is converted once to the
// inputs of a prediction engine, which then finds its leaves in one tree after another.
#pragma once

#include "boosting/tree_config.hpp"
#include "predict/predictor.hpp"

namespace gbdt {

class LeafRefitter {
 public:
  // `table` has the rows that `loss` is bound to, encoded by the schema of `model`.
  LeafRefitter(const Model& model, size_t ensemble_index, const TableView& table, Loss& loss,
               const BoostingParameters& parameters, ThreadPool& pool);

  // Call it once.
  EnsembleNode refit_ensemble(double decay);

 private:
  // By leaf, then output. A leaf without rows has no value.
  using LeafValues = std::vector<std::optional<double>>;

  struct RowBlock {
    SlotBuffer slots;
    std::unique_ptr<BatchEngine::BlockInputs> inputs;
  };

  void prepare_blocks(std::span<const double> base_scores);
  template <class Visit>
  void for_each_leaf_block(size_t tree_index, const Visit& visit);
  LeafValues compute_newton_values(size_t tree_index, const TreeConfig& config);
  LeafValues compute_quantile_values(size_t tree_index, const TreeConfig& config);
  void add_tree_to_scores(size_t tree_index, Tree tree);

  const Model& model_;
  size_t ensemble_index_;
  const EnsembleNode& ensemble_;
  const TableView& table_;
  Loss& loss_;
  const BoostingParameters& parameters_;
  ThreadPool& pool_;
  EngineCache engine_cache_;
  const BatchEngine& engine_;
  std::vector<std::optional<RowBlock>> blocks_;
  ScoreMatrix scores_;
};

}  // namespace gbdt
