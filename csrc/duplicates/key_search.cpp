#include "duplicates/key_search.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace gbdt {
namespace {

// For each anchor and each of its neighbors, the columns in which they are equal.
using EqualityMasks = std::vector<std::vector<ColumnMask>>;

EqualityMasks find_equality_masks(const NeighborSample& sample, const NeighborLists& lists) {
  EqualityMasks masks(lists.size());
  for (size_t anchor = 0; anchor < lists.size(); ++anchor) {
    for (const Neighbor& neighbor : lists[anchor])
      masks[anchor].push_back(
          sample.sketch.find_equal_columns(sample.anchors[anchor], neighbor.row));
  }
  return masks;
}

// Sets `selected` to the first `max_count` neighbors whose equality in `key` is `is_equal`.
void select_neighbors(std::span<const Neighbor> neighbors, std::span<const ColumnMask> masks,
                      ColumnMask key, bool is_equal, size_t max_count,
                      std::vector<Neighbor>& selected) {
  selected.clear();
  for (size_t i = 0; i < neighbors.size() && selected.size() < max_count; ++i) {
    if (((key & ~masks[i]) == 0) == is_equal) selected.push_back(neighbors[i]);
  }
}

class KeySearch {
 public:
  KeySearch(const NeighborSample& sample, size_t total_row_count)
      : sample_(sample),
        total_row_count_(static_cast<double>(total_row_count)),
        position_masks_(find_equality_masks(sample, sample.by_position)),
        mismatch_masks_(find_equality_masks(sample, sample.by_mismatch)) {}

  // Tries each prefix of the columns in order of agreement. That order is taken from all anchors,
  // and from the best matched ones, for tables in which only some rows repeat.
  KeyScores search_keys() const {
    std::vector<size_t> anchors = sort_anchors();
    KeyScores best;
    const auto update_best = [](const RuleScore& score, RuleScore& best_score) {
      if (score.gain > RuleScore::kMinGainRatio * best_score.gain) best_score = score;
    };
    for (const size_t divisor : {1, 8}) {
      anchors.resize(ceil_div(anchors.size(), divisor));
      ColumnMask key = sample_.sketch.get_all_columns();
      for (const size_t column : sort_columns(anchors)) {
        const KeyScores scores = score_key(key);
        update_best(scores.strong, best.strong);
        update_best(scores.weak, best.weak);
        key &= ~(ColumnMask{1} << column);
      }
    }
    best.exact = score_key(sample_.sketch.get_all_columns()).strong;
    return best;
  }

 private:
  double get_frequency(size_t anchor, size_t column_index) const {
    const SketchColumn& column = sample_.sketch.columns[column_index];
    const uint8_t bin = column.bins[sample_.anchors[anchor]];
    return column.get_frequency(bin, bin);
  }

  // Returns the expected number of rows that equal the anchor in `key`, for independent columns.
  double compute_expected_matches(size_t anchor, ColumnMask key) const {
    double expected = total_row_count_;
    for (; key != 0; key &= key - 1) expected *= get_frequency(anchor, std::countr_zero(key));
    return expected;
  }

  // Sorts the anchors in ascending probability of their agreement with their nearest neighbor.
  std::vector<size_t> sort_anchors() const {
    std::vector<double> expected(mismatch_masks_.size());
    for (size_t anchor = 0; anchor < expected.size(); ++anchor)
      expected[anchor] = compute_expected_matches(anchor, mismatch_masks_[anchor][0]);
    return sort_indices(expected);
  }

  // Sorts the columns by ascending Cohen's kappa between `anchors` and their nearest neighbors.
  std::vector<size_t> sort_columns(std::span<const size_t> anchors) const {
    std::vector<double> kappas(sample_.sketch.columns.size());
    for (size_t column_index = 0; column_index < kappas.size(); ++column_index) {
      double mismatches = 0;
      double expected_mismatches = 0;
      for (const size_t anchor : anchors) {
        mismatches += has_column(mismatch_masks_[anchor][0], column_index) ? 0 : 1;
        expected_mismatches += 1 - get_frequency(anchor, column_index);
      }
      kappas[column_index] = 1 - (mismatches + 0.5) / (expected_mismatches + 0.5);
    }
    return sort_indices(kappas);
  }

  static std::vector<size_t> sort_indices(std::span<const double> values) {
    std::vector<size_t> indices(values.size());
    std::iota(indices.begin(), indices.end(), 0);
    std::ranges::stable_sort(indices, {}, [&](size_t index) { return values[index]; });
    return indices;
  }

  KeyScores score_key(ColumnMask key) const {
    const MatchRule rule{.columns = key, .radius = std::nullopt};
    KeyScores scores{.strong = {.rule = rule}, .weak = {.rule = rule}};
    std::vector<Neighbor> neighbors;
    for (size_t anchor = 0; anchor < sample_.anchors.size(); ++anchor) {
      select_neighbors(sample_.by_mismatch[anchor], mismatch_masks_[anchor], key, true, SIZE_MAX,
                       neighbors);
      const size_t match_count = neighbors.size();
      if (match_count == 0 || static_cast<double>(match_count) <
                                  kMinExcessOverChance * compute_expected_matches(anchor, key))
        continue;
      const double label_distance = sample_.compute_mean_label_distance(anchor, neighbors);
      const auto compute_baseline = [&](const NeighborLists& lists, const EqualityMasks& masks) {
        select_neighbors(lists[anchor], masks[anchor], key, false,
                         RuleScore::kBaselineNeighborCount, neighbors);
        return sample_.compute_mean_label_distance(anchor, neighbors);
      };
      scores.strong.add_anchor(match_count, label_distance,
                               compute_baseline(sample_.by_position, position_masks_),
                               kMaxLabelRatio);
      scores.weak.add_anchor(match_count, label_distance,
                             compute_baseline(sample_.by_mismatch, mismatch_masks_),
                             kMaxWeakLabelRatio);
    }
    return scores;
  }

  const NeighborSample& sample_;
  double total_row_count_;
  EqualityMasks position_masks_;
  EqualityMasks mismatch_masks_;
};

}  // namespace

KeyScores find_best_keys(const NeighborSample& sample, size_t total_row_count) {
  return KeySearch(sample, total_row_count).search_keys();
}

}  // namespace gbdt
