#include "duplicates/overlapping_copies.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace gbdt {
namespace {

// The minimum ratio of the neighbor count within the radius to its expected value for independent
// columns. Labels that form small patches in evenly distributed rows have a ratio of 1.
constexpr double kMinDensityRatio = 1.5;
// In more columns, copies are separated by a gap, and the distances between independent rows are so
// similar that any mismatch rate appears constant.
constexpr int kMaxOverlappingColumnCount = 4;
// The maximum fraction of anchors whose neighbor list does not extend well beyond the radius.
constexpr double kMaxDenseAnchorFraction = 0.1;

// Sums over the anchors that have a neighbor within the radius, of label mismatch rates.
struct MismatchProfile {
  RuleScore score;
  double inner_sum = 0;              // to the neighbors within the radius
  double adjacent_sum = 0;           // to the first neighbors beyond it
  double distant_sum = 0;            // to the last neighbors of the list
  double dense_anchor_fraction = 0;  // excluded from the sums
  ZScore z_score{};

  // If labels are a function of the columns, their mismatch rate increases steadily with distance.
  // With copies, it increases within the radius and is nearly constant beyond it.
  bool has_plateau() const {
    return dense_anchor_fraction <= kMaxDenseAnchorFraction && z_score.exceeds(kMinZScore) &&
           inner_sum <= kMaxLabelRatio * adjacent_sum &&
           adjacent_sum >= kMinPlateauRatio * distant_sum;
  }
};

MismatchProfile compute_profile(const NeighborSample& sample, const NeighborLists& lists,
                                const MatchRule& rule) {
  constexpr size_t kCount = RuleScore::kBaselineNeighborCount;
  MismatchProfile profile{.score = {rule}};
  for (size_t anchor = 0; anchor < lists.size(); ++anchor) {
    const std::span<const Neighbor> neighbors = lists[anchor];
    const std::span<const Neighbor> inner = select_within_radius(neighbors, rule);
    if (inner.empty()) continue;
    if (2 * (inner.size() + kCount) > neighbors.size()) {
      profile.dense_anchor_fraction += 1 / static_cast<double>(lists.size());
      continue;
    }
    const auto compute_mismatch_rate = [&](std::span<const Neighbor> selected) {
      const auto mismatch_count = std::ranges::count_if(selected, [&](const Neighbor& neighbor) {
        return !sample.sketch.has_equal_labels(sample.anchors[anchor], neighbor.row);
      });
      return static_cast<double>(mismatch_count) / static_cast<double>(selected.size());
    };
    const std::span<const Neighbor> adjacent = neighbors.subspan(inner.size(), kCount);
    const double inner_rate = compute_mismatch_rate(inner);
    const double adjacent_rate = compute_mismatch_rate(adjacent);
    profile.inner_sum += inner_rate;
    profile.adjacent_sum += adjacent_rate;
    profile.distant_sum += compute_mismatch_rate(neighbors.last(kCount));
    profile.z_score.add(adjacent_rate - inner_rate);
    profile.score.add_anchor(inner.size(), sample.compute_mean_label_distance(anchor, inner),
                             sample.compute_mean_label_distance(anchor, adjacent), kMaxLabelRatio);
  }
  return profile;
}

// Returns the probability that a row with independent columns is within `radius` of `row`, by
// convolving the distributions of the columns' distances.
double compute_match_probability(const Sketch& sketch, size_t row, ColumnMask columns,
                                 size_t radius) {
  std::vector<double> probabilities(radius + 1);  // by distance
  probabilities[0] = 1;
  for (size_t column_index = 0; column_index < sketch.columns.size(); ++column_index) {
    if (!has_column(columns, column_index)) continue;
    const SketchColumn& column = sketch.columns[column_index];
    std::array<double, kMaxColumnDistance + 1> term_probabilities{};
    for (size_t bin = 0; bin < column.positions.size(); ++bin)
      term_probabilities[column.compute_distance(column.bins[row], bin)] +=
          column.get_frequency(bin, bin);
    for (size_t distance = radius + 1; distance-- > 0;) {
      probabilities[distance] *= term_probabilities[0];
      for (size_t term = 1; term <= std::min<size_t>(distance, kMaxColumnDistance); ++term)
        probabilities[distance] += probabilities[distance - term] * term_probabilities[term];
    }
  }
  return std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
}

bool is_clustered(const NeighborSample& sample, const NeighborLists& lists, const MatchRule& rule,
                  size_t total_row_count) {
  size_t match_count = 0;
  double probability_sum = 0;
  for (size_t anchor = 0; anchor < lists.size(); ++anchor) {
    match_count += select_within_radius(lists[anchor], rule).size();
    probability_sum += compute_match_probability(sample.sketch, sample.anchors[anchor],
                                                 rule.columns, rule.radius.value_or(0));
  }
  return static_cast<double>(match_count) >=
         kMinDensityRatio * probability_sum * static_cast<double>(total_row_count);
}

// Noise makes a column's values distinct.
bool may_have_overlapping_noise(const Sketch& sketch, ColumnMask columns) {
  size_t continuous_count = 0;
  for (size_t column_index = 0; column_index < sketch.columns.size(); ++column_index) {
    const SketchColumn& column = sketch.columns[column_index];
    if (has_column(columns, column_index) && (column.is_continuous || column.has_merged_values))
      ++continuous_count;
  }
  return continuous_count >= 2 && std::popcount(columns) <= kMaxOverlappingColumnCount;
}

}  // namespace

RuleScore score_overlapping_copies(const NeighborSample& sample, const NeighborLists& lists,
                                   ColumnMask columns, size_t total_row_count) {
  if (!may_have_overlapping_noise(sample.sketch, columns)) return {};
  RuleScore best;
  for (const uint32_t radius : get_candidate_radii(columns)) {
    const MismatchProfile profile = compute_profile(
        sample, lists, {.columns = columns, .radius = radius, .requires_equal_labels = true});
    if (profile.has_plateau() && profile.score.gain > best.gain) best = profile.score;
  }
  return best.gain > 0 && is_clustered(sample, lists, best.rule, total_row_count) ? best
                                                                                  : RuleScore();
}

}  // namespace gbdt
