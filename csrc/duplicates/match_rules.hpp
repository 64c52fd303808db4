// Proposes rules by which two rows are the same entity, from the neighbors of a sample of the rows.
#pragma once

#include "duplicates/sketch.hpp"

namespace gbdt {

// Rows match if their bins are equal in `columns`, or else within a distance of `radius` there.
struct MatchRule {
  ColumnMask columns = 0;
  std::optional<uint32_t> radius;
  bool requires_equal_labels = false;  // if set, rows with different labels never match

  bool operator==(const MatchRule&) const = default;
};

// The minimum ratio of the match count to its expected value for independent columns.
inline constexpr double kMinExcessOverChance = 5;
// The maximum ratio of the label distance between matching rows to that between other neighbors.
// The weak bound is for entities whose labels also depend on the columns outside the key.
inline constexpr double kMaxLabelRatio = 0.6;
inline constexpr double kMaxWeakLabelRatio = 0.85;
// Labels are repeated if they differ within groups at most this fraction as often as across them.
inline constexpr double kMaxRepeatedLabelRatio = 0.1;
// The minimum ratio of the label difference just outside a set of copies to that twice as far away
// or more. If labels are a function of the columns, the difference keeps increasing with distance.
inline constexpr double kMinPlateauRatio = 0.75;
// An entity with varying labels that is larger, or has an identifier column, is a category such as
// a store. New rows will share it, so the model should learn its effect.
inline constexpr size_t kMaxMeanEntitySize = 40;
inline constexpr size_t kMinTableToGroupRatio = 10;
inline constexpr double kMinZScore = 3;

// Returns the radii that are tried in `columns`, in ascending order.
std::vector<uint32_t> get_candidate_radii(ColumnMask columns);

// Whether `outer_distance`, to the nearest row that does not match, is well above `inner_distance`.
bool has_gap(uint32_t inner_distance, uint32_t outer_distance, ColumnMask columns);

// A test of whether independent terms have a positive mean.
struct ZScore {
  double sum = 0;
  double sum_of_squares = 0;

  void add(double term) {
    sum += term;
    sum_of_squares += term * term;
  }
  bool exceeds(double threshold) const {
    return sum > 0 && sum * sum >= threshold * threshold * sum_of_squares;
  }
};

// Returns a few candidate rules, best first. Collective: it exchanges only the sampled rows and
// their neighbors.
std::vector<MatchRule> propose_match_rules(const Sketch& sketch, ThreadPool& pool);

}  // namespace gbdt
