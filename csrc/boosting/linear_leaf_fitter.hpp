// Linear leaves: each leaf adds a linear function of the numeric columns that its path splits on.
//
// The trees are grown with constant leaves. The slopes are then one ridge-penalized Newton step on
// inputs that are centered within the leaf, so they do not change the leaf's optimal constant.
#pragma once

#include <map>
#include <vector>

#include "boosting/boosting_backend.hpp"
#include "boosting/checkpoint.hpp"
#include "boosting/linear_leaf_nodes.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt {

class LinearLeafFitter {
 public:
  // The references must outlive the fitter. `l2_regularization` is added to the slopes' penalty.
  LinearLeafFitter(const Schema& schema, Loss& loss, const BaseScore& base_score,
                   double l2_regularization, ThreadPool& pool);

  // Adds a dataset whose scores every round updates. The first one is the training set.
  void add_dataset(const BinnedMatrix& matrix, const TableView& raw_table, DatasetScores& scores);

  // Starts a round, and returns the gradients for its trees.
  HostGradients compute_gradients();
  // Fits the slopes of the round's `trees`, and adds their terms to the scores of every dataset.
  void fit_slopes(std::span<const FittedTree> trees, double learning_rate);

  const LinearLeaves& leaves() const { return leaves_; }

 private:
  struct Dataset {
    BinnedMatrix matrix;
    TableView raw_table;
    DatasetScores* scores;
    std::map<ColumnIndex, AlignedBuffer<float>> inputs{};  // standardized; filled on first use
    AlignedBuffer<uint32_t> row_leaves{};                  // in the current tree
    AlignedBuffer<double> score_changes{};                 // by output, then row
  };

  std::vector<LeafFunction> select_leaf_columns(const Tree& tree) const;
  void load_input(ColumnIndex column);
  void assign_leaves(const FittedTree& fitted_tree, Dataset& dataset);
  void fit_functions(size_t output, double learning_rate, std::span<LeafFunction> functions);
  void evaluate_functions(size_t output, std::span<const LeafFunction> functions, Dataset& dataset);

  const Schema& schema_;
  Loss& loss_;
  ThreadPool& pool_;
  std::vector<double> penalties_;  // by output
  ScoreMatrix gradients_;
  ScoreMatrix hessians_;
  std::vector<Dataset> datasets_;
  LinearLeaves leaves_;
};

}  // namespace gbdt
