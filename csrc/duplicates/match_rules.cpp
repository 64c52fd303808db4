#include "duplicates/match_rules.hpp"

#include <algorithm>
#include <bit>

#include "duplicates/key_search.hpp"
#include "duplicates/overlapping_copies.hpp"

namespace gbdt {
namespace {

// Low, because every proposal is then tested on all the rows.
constexpr double kMinProposalZScore = 1.5;
constexpr int kMinStableColumnCount = 3;
// A rule without a gap also merges independent rows, so it must gain this many times as much.
constexpr double kMinOverlappingGainRatio = 2;

// An anchor whose matches are not followed by a gap counts against the radius.
RuleScore score_radius(const NeighborSample& sample, const NeighborLists& lists,
                       const MatchRule& rule) {
  RuleScore score{rule};
  for (size_t anchor = 0; anchor < lists.size(); ++anchor) {
    const std::span<const Neighbor> neighbors = lists[anchor];
    const std::span<const Neighbor> matches = select_within_radius(neighbors, rule);
    if (matches.empty()) continue;
    const std::span<const Neighbor> non_matches = neighbors.subspan(matches.size());
    const double baseline = sample.compute_mean_label_distance(
        anchor, non_matches.first(std::min(non_matches.size(), RuleScore::kBaselineNeighborCount)));
    if (non_matches.empty() ||
        !has_gap(matches.back().distance, non_matches[0].distance, rule.columns)) {
      score.gain -= baseline;
    } else {
      score.add_anchor(matches.size(), sample.compute_mean_label_distance(anchor, matches),
                       baseline, kMaxLabelRatio);
    }
  }
  return score;
}

NeighborLists sort_neighbors(const NeighborSample& sample, ColumnMask columns) {
  NeighborLists lists = sample.by_position;
  for (size_t anchor = 0; anchor < lists.size() && columns != sample.sketch.get_all_columns();
       ++anchor) {
    for (Neighbor& neighbor : lists[anchor])
      neighbor.distance =
          sample.sketch.compute_distance(sample.anchors[anchor], neighbor.row, columns);
    std::ranges::sort(lists[anchor]);
  }
  return lists;
}

RuleScore find_best_radius(const NeighborSample& sample, const NeighborLists& lists,
                           ColumnMask columns) {
  RuleScore best;
  for (const uint32_t radius : get_candidate_radii(columns)) {
    const RuleScore score = score_radius(sample, lists, {columns, radius});
    if (score.gain > best.gain) best = score;
  }
  return best;
}

// Returns the columns in which anchors are far closer to their nearest neighbors than to other
// anchors. That excludes ids, timestamps and the varying columns of an entity.
ColumnMask find_stable_columns(const NeighborSample& sample) {
  ColumnMask stable_columns = 0;
  const size_t anchor_count = sample.anchors.size();
  for (size_t column_index = 0; column_index < sample.sketch.columns.size(); ++column_index) {
    const ColumnMask column_mask = ColumnMask{1} << column_index;
    size_t neighbor_distance = 0;
    size_t random_distance = 0;
    for (size_t i = 0; i < anchor_count; ++i) {
      const size_t row = sample.anchors[i];
      neighbor_distance +=
          sample.sketch.compute_distance(row, sample.by_position[i][0].row, column_mask);
      random_distance += sample.sketch.compute_distance(
          row, sample.anchors[(i + anchor_count / 2) % anchor_count], column_mask);
    }
    if (3 * neighbor_distance <= random_distance) stable_columns |= column_mask;
  }
  return stable_columns;
}

double compute_priority(const RuleScore& score) {
  if (score.rule.requires_equal_labels) return score.gain / kMinOverlappingGainRatio;
  return score.rule.radius ? score.gain / RuleScore::kMinGainRatio : score.gain;
}

}  // namespace

std::vector<uint32_t> get_candidate_radii(ColumnMask columns) {
  std::vector<uint32_t> radii;
  const uint32_t max_radius = std::popcount(columns) * kMaxColumnDistance / 2;
  for (uint32_t radius = 1; radius <= max_radius; radius += 1 + radius / 6) radii.push_back(radius);
  return radii;
}

bool has_gap(uint32_t inner_distance, uint32_t outer_distance, ColumnMask columns) {
  const uint32_t rounding_error = std::min(std::popcount(columns), 8);
  return 2 * outer_distance > 3 * (inner_distance + rounding_error);
}

std::vector<MatchRule> propose_match_rules(const Sketch& sketch, ThreadPool& pool) {
  const NeighborSample sample = sample_neighbors(sketch, pool);
  const size_t total_row_count = sketch.row_distribution.global_row_count();
  const KeyScores keys = find_best_keys(sample, total_row_count);
  std::vector<RuleScore> scores{keys.strong};
  const auto add_radius_scores = [&](ColumnMask columns) {
    const NeighborLists lists = sort_neighbors(sample, columns);
    scores.push_back(find_best_radius(sample, lists, columns));
    scores.push_back(score_overlapping_copies(sample, lists, columns, total_row_count));
  };
  add_radius_scores(sketch.get_all_columns());
  const ColumnMask stable_columns = find_stable_columns(sample);
  if (stable_columns != sketch.get_all_columns() &&
      std::popcount(stable_columns) >= kMinStableColumnCount)
    add_radius_scores(stable_columns);
  std::ranges::stable_sort(scores, std::greater(), compute_priority);
  scores.insert(scores.end(), {keys.weak, keys.exact});
  std::vector<MatchRule> rules;
  for (const RuleScore& score : scores) {
    if (score.gain > 0 && score.z_score.exceeds(kMinProposalZScore) &&
        std::ranges::find(rules, score.rule) == rules.end())
      rules.push_back(score.rule);
  }
  return rules;
}

}  // namespace gbdt
