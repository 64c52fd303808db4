#include "duplicates/inference.hpp"

#include <algorithm>
#include <bit>

#include "duplicates/continuous_column.hpp"
#include "duplicates/linkage.hpp"
#include "duplicates/neighbors.hpp"
#include "duplicates/text_copies.hpp"
#include "runtime/buckets.hpp"

namespace gbdt {
namespace {

constexpr size_t kMinRowCount = 20;
constexpr size_t kTestAnchorCount = 384;
constexpr size_t kRowsPerComparison = 4;
// Rows are copies if the label distance within groups is at most this fraction of that across them.
// Above it they may be natural neighbors, such as consecutive hours, and count as entities only if
// well separated groups make up much of the table.
constexpr double kMaxCopyLabelRatio = 0.04;
constexpr double kMinEntityRowFraction = 0.4;
constexpr double kMinEntityGapFraction = 0.8;
constexpr double kMinCopyGapFraction = 0.5;

// Statistics of a sample of the groups, each compared with the nearest rows outside it.
struct GroupComparison {
  double inner_label_distance = 0;
  double outer_label_distance = 0;
  double inner_mismatches = 0;
  double outer_mismatches = 0;
  double gap_fraction = 0;
  double wide_gap_fraction = 0;  // with a gap that does not depend on a single column
  // The number of rows whose label would differ from their group's if they were its neighbors.
  double expected_mismatch_count = 0;
  ZScore z_score;

  // Pairs evenly spaced `rows` of one group with each other, and with its `neighbors`.
  void add_labels(const Sketch& sketch, std::span<const RowIndex> rows,
                  std::span<const Neighbor> neighbors) {
    const size_t pair_count = std::min(rows.size(), neighbors.size());
    const auto get_row = [&](size_t i) { return rows[i % pair_count * rows.size() / pair_count]; };
    const double weight = 1 / static_cast<double>(pair_count);
    double difference = 0;
    for (size_t i = 0; i < pair_count; ++i) {
      const double inner_distance =
          weight * sketch.compute_label_distance(get_row(i), get_row(i + 1));
      const double outer_distance =
          weight * sketch.compute_label_distance(get_row(i), neighbors[i].row);
      inner_label_distance += inner_distance;
      outer_label_distance += outer_distance;
      inner_mismatches += inner_distance > 0 ? weight : 0;
      outer_mismatches += outer_distance > 0 ? weight : 0;
      if (outer_distance > 0)
        expected_mismatch_count += weight * static_cast<double>(rows.size() - 1);
      difference += outer_distance - inner_distance;
    }
    z_score.add(difference);
  }
};

// `groups` is indexed by first row.
GroupComparison compare_groups(const Sketch& sketch, ColumnMask columns,
                               std::span<const RowIndex> roots, const BucketIndex& groups,
                               ThreadPool& pool) {
  const std::vector<RowIndex> anchors =
      sample_anchors(sketch, kTestAnchorCount, [&](size_t row) { return groups[row].size() > 1; });
  const auto is_in_group = [&](size_t anchor, size_t row) { return roots[row] == anchors[anchor]; };
  const NeighborLists neighbors = find_neighbors(sketch, sketch.gather_rows(anchors),
                                                 {.metric = RowMetric::position,
                                                  .columns = columns,
                                                  .neighbor_count = kRowsPerComparison,
                                                  .is_excluded = is_in_group},
                                                 pool);
  GroupComparison comparison;
  for (size_t i = 0; i < anchors.size(); ++i) {
    const std::span<const RowIndex> rows = groups[anchors[i]];
    comparison.add_labels(sketch, rows, neighbors[i]);
    uint32_t inner_distance = UINT32_MAX;
    for (const RowIndex row : rows.subspan(1))
      inner_distance = std::min(inner_distance, sketch.compute_distance(rows[0], row, columns));
    const Neighbor nearest = neighbors[i][0];
    if (!has_gap(inner_distance, nearest.distance, columns)) continue;
    const double weight = 1 / static_cast<double>(anchors.size());
    comparison.gap_fraction += weight;
    if (std::popcount(columns & ~sketch.find_equal_columns(rows[0], nearest.row)) > 1)
      comparison.wide_gap_fraction += weight;
  }
  return comparison;
}

// Counts over the groups that have more than one row.
struct GroupCounts {
  size_t group_count = 0;
  size_t row_count = 0;
  bool has_identifier = false;  // a high-cardinality column nearly identifies the groups

  GroupCounts(const Sketch& sketch, const BucketIndex& groups) {
    std::vector<size_t> constant_counts(sketch.columns.size());
    for (size_t root = 0; root < sketch.row_count(); ++root) {
      if (groups[root].size() < 2) continue;
      ++group_count;
      row_count += groups[root].size();
      for (size_t column_index = 0; column_index < sketch.columns.size(); ++column_index) {
        const SketchColumn& column = sketch.columns[column_index];
        if (column.category_count > 0 && column.bins[root] == column.bins[groups[root].back()])
          ++constant_counts[column_index];
      }
    }
    for (size_t column_index = 0; column_index < sketch.columns.size(); ++column_index) {
      has_identifier |= 4 * sketch.columns[column_index].category_count >= group_count &&
                        2 * constant_counts[column_index] > group_count;
    }
  }
};

// The z-score has one term for each group, so a few groups cannot reach kMinZScore. If their labels
// are constant, each copy is a separate observation instead. That excludes a table of fewer
// distinct rows than copies of each: it is a lookup table, whose rows new data will repeat.
bool has_significant_copies(const GroupComparison& comparison, const GroupCounts& counts,
                            size_t row_count) {
  const size_t distinct_row_count = row_count - counts.row_count + counts.group_count;
  return comparison.inner_mismatches == 0 &&
         comparison.expected_mismatch_count >= kMinZScore * kMinZScore &&
         counts.row_count <= distinct_row_count * counts.group_count;
}

// Whether splitting the groups in `roots` between training and validation would leak labels.
bool has_label_leak(const Sketch& sketch, const MatchRule& rule, std::span<const RowIndex> roots,
                    ThreadPool& pool) {
  const BucketIndex groups(roots.size(), roots.size(), [&](size_t row) { return roots[row]; });
  const GroupComparison comparison = compare_groups(sketch, rule.columns, roots, groups, pool);
  const GroupCounts counts(sketch, groups);
  if (!comparison.z_score.exceeds(kMinZScore) &&
      !has_significant_copies(comparison, counts, roots.size()))
    return false;
  const bool are_categories =
      counts.has_identifier || counts.row_count > kMaxMeanEntitySize * counts.group_count;
  if (are_categories &&
      comparison.inner_mismatches > kMaxRepeatedLabelRatio * comparison.outer_mismatches)
    return false;
  const double ratio = comparison.inner_label_distance / comparison.outer_label_distance;
  if (ratio <= kMaxCopyLabelRatio)
    return !rule.radius || comparison.gap_fraction >= kMinCopyGapFraction;
  return ratio <= (rule.radius ? kMaxLabelRatio : kMaxWeakLabelRatio) &&
         comparison.wide_gap_fraction >= kMinEntityGapFraction &&
         static_cast<double>(counts.row_count) >=
             kMinEntityRowFraction * static_cast<double>(roots.size());
}

RowGroups find_matching_rows(const Sketch& local_sketch, ThreadPool& pool) {
  // In one column, the bin frequencies explain every match.
  if (local_sketch.columns.size() < 2) return {};
  const std::vector<MatchRule> rules = propose_match_rules(local_sketch, pool);
  if (rules.empty()) return {};
  const Sketch sketch = local_sketch.gather_rows(std::nullopt);
  for (const MatchRule& rule : rules) {
    const std::vector<RowIndex> roots = link_rows(sketch, rule, pool);
    // Groups that were formed from the labels cannot be tested on them.
    if (rule.requires_equal_labels || has_label_leak(sketch, rule, roots, pool))
      return RowGroups::make_inferred(roots, local_sketch.row_distribution);
  }
  return {};
}

RowGroups find_binned_duplicates(const BinnedDataset& dataset, const LabelInfo& label_info,
                                 ThreadPool& pool) {
  const size_t row_count = label_info.row_distribution.global_row_count();
  if (row_count < kMinRowCount || row_count > kMaxTrainingRowCount) return {};
  const Sketch local_sketch(dataset, label_info, pool);
  RowGroups groups = find_matching_rows(local_sketch, pool);
  if (groups.size() > 0) return groups;
  return find_continuous_column_copies(local_sketch);
}

}  // namespace

RowGroups find_duplicate_groups(const BinnedDataset& dataset, const LabelInfo& label_info,
                                ThreadPool& pool) {
  RowGroups groups = find_binned_duplicates(dataset, label_info, pool);
  if (groups.size() > 0) return groups;
  return find_text_copies(dataset, label_info, pool);
}

}  // namespace gbdt
