// A sample of anchor rows with their nearest neighbors, on which match rules are scored.
#pragma once

#include "duplicates/match_rules.hpp"
#include "duplicates/neighbors.hpp"

namespace gbdt {

struct NeighborSample {
  Sketch sketch;                  // has the anchors and their neighbors, on every worker
  std::vector<RowIndex> anchors;  // rows of `sketch`
  NeighborLists by_position{};
  NeighborLists by_mismatch{};

  // Returns the mean label distance from `anchors[anchor]` to `neighbors`, or to all the anchors if
  // `neighbors` is empty.
  double compute_mean_label_distance(size_t anchor, std::span<const Neighbor> neighbors) const;
};

// Collective.
NeighborSample sample_neighbors(const Sketch& sketch, ThreadPool& pool);

// Returns the prefix of `neighbors` whose distance is at most `rule.radius`.
std::span<const Neighbor> select_within_radius(std::span<const Neighbor> neighbors,
                                               const MatchRule& rule);

// Measures how much better the labels of matching rows agree than those of other neighbors.
struct RuleScore {
  static constexpr size_t kBaselineNeighborCount = 3;
  // A looser rule merges more rows by chance, so it must gain this many times as much.
  static constexpr double kMinGainRatio = 1.1;

  MatchRule rule;
  double gain = 0;  // summed over pairs of rows
  ZScore z_score{};

  // `baseline` is the label distance to the nearest rows that do not match.
  void add_anchor(size_t match_count, double label_distance, double baseline, double max_ratio);
};

}  // namespace gbdt
