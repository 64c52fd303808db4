#include "duplicates/continuous_column.hpp"

#include <algorithm>
#include <numeric>

#include "duplicates/match_rules.hpp"
#include "runtime/buckets.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxComparedRowCount = 16;  // per bin

// Means over pairs of rows.
struct LabelDifference {
  double mismatch_rate = 0;
  double distance = 0;
};

// Compares evenly spaced rows of two bins, which may be the same.
LabelDifference compare_bins(const Sketch& sketch, std::span<const RowIndex> rows,
                             std::span<const RowIndex> other_rows) {
  double pair_count = 0;
  double mismatch_count = 0;
  double distance_sum = 0;
  const size_t stride = ceil_div(rows.size(), kMaxComparedRowCount);
  const size_t other_stride = ceil_div(other_rows.size(), kMaxComparedRowCount);
  for (size_t i = 0; i < rows.size(); i += stride) {
    for (size_t j = 0; j < other_rows.size(); j += other_stride) {
      if (rows[i] == other_rows[j]) continue;
      const double distance = sketch.compute_label_distance(rows[i], other_rows[j]);
      ++pair_count;
      mismatch_count += distance > 0 ? 1 : 0;
      distance_sum += distance;
    }
  }
  return {.mismatch_rate = mismatch_count / pair_count, .distance = distance_sum / pair_count};
}

// `bins` has the rows of each non-empty bin of `column`, in ascending order of value.
bool has_repeated_labels(const Sketch& sketch, const SketchColumn& column,
                         std::span<const std::span<const RowIndex>> bins) {
  double compared_count = 0;
  double inner_sum = 0;
  double adjacent_sum = 0;
  double adjacent_distance_sum = 0;
  double distant_distance_sum = 0;
  ZScore z_score;
  for (size_t i = 0; i + 2 < bins.size(); ++i) {
    if (bins[i].size() < 2) continue;
    const LabelDifference inner = compare_bins(sketch, bins[i], bins[i]);
    const LabelDifference adjacent = compare_bins(sketch, bins[i], bins[i + 1]);
    ++compared_count;
    inner_sum += inner.mismatch_rate;
    adjacent_sum += adjacent.mismatch_rate;
    adjacent_distance_sum += adjacent.distance;
    distant_distance_sum += compare_bins(sketch, bins[i], bins[i + 2]).distance;
    z_score.add(adjacent.mismatch_rate - inner.mismatch_rate);
  }
  if (!z_score.exceeds(kMinZScore) ||
      adjacent_distance_sum < kMinPlateauRatio * distant_distance_sum)
    return false;
  if (!column.has_merged_values) return inner_sum <= kMaxRepeatedLabelRatio * adjacent_sum;
  // A bin has the copies of several rows, so only some of its pairs have equal labels. That is
  // still evidence if labels are rarely equal by chance.
  const bool exceeds_chance =
      compared_count - inner_sum >= kMinExcessOverChance * (compared_count - adjacent_sum);
  return inner_sum <= (exceeds_chance ? kMaxWeakLabelRatio : kMaxLabelRatio) * adjacent_sum;
}

}  // namespace

RowGroups find_continuous_column_copies(const Sketch& local_sketch) {
  constexpr size_t kBinCount = 256;
  const size_t row_count = local_sketch.row_distribution.global_row_count();
  if (row_count > kMaxMeanEntitySize * kBinCount ||
      std::ranges::count_if(local_sketch.columns, &SketchColumn::is_continuous) != 1)
    return {};
  const Sketch sketch = local_sketch.gather_rows(std::nullopt);
  const SketchColumn& column = *std::ranges::find_if(sketch.columns, &SketchColumn::is_continuous);
  const BucketIndex rows_by_bin(row_count, kBinCount, [&](size_t row) { return column.bins[row]; });
  std::vector<std::span<const RowIndex>> bins;
  for (size_t bin = 0; bin < kBinCount; ++bin) {
    const std::span<const RowIndex> rows = rows_by_bin[bin];
    if (!rows.empty() && rows.size() * kMinTableToGroupRatio <= row_count) bins.push_back(rows);
  }
  if (row_count > kMaxMeanEntitySize * bins.size() || !has_repeated_labels(sketch, column, bins))
    return {};
  std::vector<RowIndex> roots(row_count);
  std::iota(roots.begin(), roots.end(), 0);
  for (const std::span<const RowIndex> rows : bins) {
    for (const RowIndex row : rows) roots[row] = rows[0];
  }
  return RowGroups::make_inferred(roots, local_sketch.row_distribution);
}

}  // namespace gbdt
