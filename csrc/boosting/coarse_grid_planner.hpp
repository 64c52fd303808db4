// Chooses the thresholds that each round of the coarse split search evaluates.
//
// The rounds repeat a cycle. Its first round is exact, so that it finds any threshold that a grid
// hides, such as the two around a rare value. The other rounds use a sequence of grids. The
// features with the most recent gain keep all their bins. Every other feature has thresholds that
// are denser where its recent gain is, and that shift from one grid to the next.
//
// A grid is a function of the round and of the previous trees, so a warm start, a resumed cluster
// and every back end use the same grids.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "binning/binned_matrix.hpp"
#include "model/tree.hpp"
#include "params/boosting_parameters.hpp"
#include "tree/coarse_grid.hpp"

namespace gbdt {

// Returns the features that a grid may include, which are none if every round is exact. The result
// is independent of how `matrix` stores its columns and of how its rows are distributed.
// Collective.
std::vector<FeatureIndex> select_coarse_candidates(const BoostingParameters& parameters,
                                                   const BinnedMatrix& matrix,
                                                   const RowDistribution& row_distribution,
                                                   ThreadPool& pool);

class CoarseGridPlanner {
 public:
  // `features` must outlive the planner. `candidates` is not empty.
  CoarseGridPlanner(std::span<const Feature> features, std::span<const FeatureIndex> candidates);

  // Records the trees of the next round. Call it for every round, including those of a warm start.
  void record_round(std::span<const Tree> trees);

  // Returns the grid of the next round if it has changed since the previous call. The initial grid
  // is the exact search.
  std::optional<CoarseGrid> take_changed_grid();

 private:
  struct Candidate {
    FeatureIndex feature;
    // Recent gain, which decays with each grid.
    double gain = 0;
    // By threshold, from the rounds that evaluated all of them. The gain of a coarse split would
    // only attract the next grid to the current one.
    std::vector<double> threshold_gains;
  };

  void record_split(const Tree::Split& split);
  void update_grid();

  std::span<const Feature> features_;
  std::vector<Candidate> candidates_;  // sorted by slot
  size_t round_count_ = 0;
  size_t grid_count_ = 0;
  CoarseGrid grid_;
  bool has_grid_changed_ = false;
};

}  // namespace gbdt
