// DART (Rashmi and Gilad-Bachrach, 2015): each round fits its trees to the scores without a random
// subset of the previous trees, and then scales both so that their sum does not overshoot.
//
// The unit of dropout is one tree or all trees of a round. Trees keep their binned splits, so a
// back end removes and restores them with the same pass that updates the validation scores.
#pragma once

#include <functional>
#include <vector>

#include "boosting/checkpoint.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

// For each round, call start_round(), then subtract_dropped_trees() and restore_dropped_trees() for
// each `tree_index` within a round, and then finish_round().
class TreeDropout {
 public:
  using AddTreeToScores = std::function<void(const Tree&, std::span<const BinnedSplit>)>;

  // The trees of the first `init_round_count` rounds are never dropped.
  TreeDropout(const BoostingParameters& parameters, size_t trees_per_round,
              size_t init_round_count);

  // Samples the units to drop. Returns the weight of the new trees, which multiplies
  // `learning_rate`.
  double start_round(uint64_t seed, double learning_rate);
  // Calls for different values of `tree_index` may be concurrent.
  void subtract_dropped_trees(size_t tree_index, const AddTreeToScores& add_tree) const;
  void restore_dropped_trees(size_t tree_index, const AddTreeToScores& add_tree) const;
  void finish_round(std::span<const FittedTree> new_trees);

  // Returns, for each tree of the first `round_count` rounds, the factor by which those rounds
  // scaled its leaf values after it was fitted.
  std::vector<double> compute_tree_scales(size_t round_count) const;

 private:
  struct RoundRecord {
    std::vector<uint32_t> dropped_units;  // ascending
    double dropped_factor = 1;
    double new_weight = 1;
  };

  size_t units_per_round() const { return trees_per_round_ / trees_per_unit_; }

  std::vector<uint32_t> sample_dropped_units(uint64_t seed) const;
  void add_dropped_trees(size_t tree_index, double factor, const AddTreeToScores& add_tree) const;
  void append_round_scales(const RoundRecord& round, std::vector<double>& unit_scales) const;

  const BoostingParameters& parameters_;
  size_t trees_per_round_;
  size_t trees_per_unit_;
  size_t init_round_count_;
  std::vector<FittedTree> trees_;    // with their leaf values as fitted
  std::vector<double> unit_scales_;  // the current factor of those values, by unit
  std::vector<RoundRecord> rounds_;  // including the current round
};

}  // namespace gbdt
