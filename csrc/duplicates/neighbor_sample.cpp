#include "duplicates/neighbor_sample.hpp"

#include <algorithm>

namespace gbdt {
namespace {

constexpr size_t kProposalAnchorCount = 192;
constexpr size_t kPositionNeighborCount = 48;
constexpr size_t kMismatchNeighborCount = 24;

// If `sample.anchors` is empty, an anchor may be its own neighbor, so the lists have one more row.
void find_sample_neighbors(const Sketch& anchor_sketch, NeighborSample& sample, ThreadPool& pool) {
  const auto is_anchor = [&](size_t anchor, size_t row) {
    return !sample.anchors.empty() && sample.anchors[anchor] == row;
  };
  const auto search_neighbors = [&](RowMetric metric, size_t neighbor_count) {
    if (sample.anchors.empty()) ++neighbor_count;
    return find_neighbors(sample.sketch, anchor_sketch,
                          {.metric = metric,
                           .columns = sample.sketch.get_all_columns(),
                           .neighbor_count = neighbor_count,
                           .is_excluded = is_anchor},
                          pool);
  };
  sample.by_position = search_neighbors(RowMetric::position, kPositionNeighborCount);
  sample.by_mismatch = search_neighbors(RowMetric::mismatch, kMismatchNeighborCount);
}

// On a cluster, the global neighbors are among the union of every worker's local ones.
NeighborSample gather_candidates(const NeighborSample& local_sample,
                                 std::span<const RowIndex> anchors) {
  std::vector<RowIndex> rows(anchors.begin(), anchors.end());
  for (const NeighborLists* lists : {&local_sample.by_position, &local_sample.by_mismatch}) {
    for (const std::vector<Neighbor>& list : *lists)
      std::ranges::transform(list, std::back_inserter(rows), &Neighbor::row);
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  NeighborSample global_sample{local_sample.sketch.gather_rows(rows), {}};
  std::vector<uint8_t> is_anchor(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    is_anchor[i] = std::ranges::binary_search(anchors, rows[i]) ? 1 : 0;
  is_anchor =
      local_sample.sketch.row_distribution.select_rows(rows).allgather_values(std::move(is_anchor));
  for (RowIndex row = 0; row < global_sample.sketch.row_count(); ++row) {
    if (is_anchor[row] != 0) global_sample.anchors.push_back(row);
  }
  return global_sample;
}

}  // namespace

NeighborSample sample_neighbors(const Sketch& sketch, ThreadPool& pool) {
  const std::vector<RowIndex> anchors =
      sample_anchors(sketch, kProposalAnchorCount, [](size_t) { return true; });
  const Sketch anchor_sketch = sketch.gather_rows(anchors);
  NeighborSample sample{sketch, anchors};
  if (sketch.row_distribution.is_distributed()) {
    sample.anchors.clear();
    find_sample_neighbors(anchor_sketch, sample, pool);
    sample = gather_candidates(sample, anchors);
  }
  find_sample_neighbors(anchor_sketch, sample, pool);
  return sample;
}

double NeighborSample::compute_mean_label_distance(size_t anchor,
                                                   std::span<const Neighbor> neighbors) const {
  const size_t pair_count = neighbors.empty() ? anchors.size() : neighbors.size();
  double sum = 0;
  for (size_t i = 0; i < pair_count; ++i)
    sum += sketch.compute_label_distance(anchors[anchor],
                                         neighbors.empty() ? anchors[i] : neighbors[i].row);
  return sum / static_cast<double>(pair_count);
}

std::span<const Neighbor> select_within_radius(std::span<const Neighbor> neighbors,
                                               const MatchRule& rule) {
  const auto is_match = [&](const Neighbor& neighbor) { return neighbor.distance <= rule.radius; };
  return {neighbors.begin(), std::ranges::partition_point(neighbors, is_match)};
}

void RuleScore::add_anchor(size_t match_count, double label_distance, double baseline,
                           double max_ratio) {
  // Capped at the shorter list's length, so that the gains of keys and radii are comparable.
  const auto pair_count = static_cast<double>(std::min(match_count, kMismatchNeighborCount));
  gain += pair_count * (baseline - label_distance / max_ratio);
  z_score.add(baseline - label_distance);
}

}  // namespace gbdt
