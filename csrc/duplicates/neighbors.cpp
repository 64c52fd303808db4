#include "duplicates/neighbors.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/random.hpp"

namespace gbdt {
namespace {

// The running top-k selection of one anchor's nearest rows. Rows must be added in ascending order.
struct NearestRows {
  std::vector<DistanceTerm> terms;
  std::vector<Neighbor> neighbors;
  uint16_t limit = UINT16_MAX;  // exclusive upper bound on the distance of a later row

  void truncate(size_t max_count) {
    if (neighbors.size() < max_count) return;
    std::ranges::nth_element(neighbors, neighbors.begin() + static_cast<ptrdiff_t>(max_count - 1));
    neighbors.resize(max_count);
    limit = neighbors.back().distance;
  }
};

bool compares_bins(const SketchColumn& column, RowMetric metric) {
  return column.is_categorical || metric == RowMetric::mismatch;
}

// `block_values` has kBlockRows bytes for each column.
std::vector<DistanceTerm> make_terms(const Sketch& anchors, size_t anchor,
                                     const NeighborQuery& query, const uint8_t* block_values) {
  std::vector<DistanceTerm> terms;
  for (size_t column_index = 0; column_index < anchors.columns.size(); ++column_index) {
    if (!has_column(query.columns, column_index)) continue;
    const SketchColumn& column = anchors.columns[column_index];
    const uint8_t bin = column.bins[anchor];
    const uint8_t cost =
        query.metric == RowMetric::mismatch ? get_surprisal(column, bin) : kMaxColumnDistance;
    const uint8_t* values = block_values + column_index * kBlockRows;
    if (!compares_bins(column, query.metric)) {
      terms.push_back({values, column.positions[bin], 0});
    } else if (cost > 0) {
      terms.push_back({values, bin, cost});
    }
  }
  return terms;
}

void load_block(const Sketch& sketch, IndexRange block, RowMetric metric, uint8_t* block_values) {
  for (const SketchColumn& column : sketch.columns) {
    const std::span bins(column.bins + block.begin, block.size());
    if (compares_bins(column, metric)) {
      std::ranges::copy(bins, block_values);
    } else {
      std::ranges::transform(bins, block_values,
                             [&](uint8_t bin) { return column.positions[bin]; });
    }
    block_values += kBlockRows;
  }
}

}  // namespace

uint8_t get_surprisal(const SketchColumn& column, uint8_t bin) {
  const double frequency = column.get_frequency(bin, bin);
  return std::min<int>(std::ilogb(1 / (frequency * frequency)), kMaxColumnDistance);
}

NeighborLists find_neighbors(const Sketch& sketch, const Sketch& anchors,
                             const NeighborQuery& query, ThreadPool& pool) {
  NeighborLists lists(anchors.row_count());
  if (lists.empty()) return lists;
  const size_t anchors_per_task = ceil_div(lists.size(), pool.size());
  pool.parallel_for(ceil_div(lists.size(), anchors_per_task), [&](size_t task, size_t) {
    const IndexRange anchor_range = IndexRange{0, lists.size()}.get_chunk(task, anchors_per_task);
    AlignedBuffer<uint8_t> block_values(sketch.columns.size() * kBlockRows, 0);
    std::vector<NearestRows> nearest(anchor_range.size());
    for (size_t i = 0; i < nearest.size(); ++i)
      nearest[i].terms = make_terms(anchors, anchor_range.begin + i, query, block_values.data());
    Block<Neighbor> candidates;
    for_each_block({0, sketch.row_count()}, [&](IndexRange block) {
      pool.throw_if_cancelled();
      load_block(sketch, block, query.metric, block_values.data());
      for (size_t i = 0; i < nearest.size(); ++i) {
        NearestRows& state = nearest[i];
        const size_t candidate_count = get_kernels<NeighborKernels>().find_rows_within_limit(
            state.terms, block.size(), state.limit, candidates.data());
        for (Neighbor candidate : std::span(candidates.data(), candidate_count)) {
          candidate.row += block.begin;
          if (candidate.distance >= state.limit ||
              query.is_excluded(anchor_range.begin + i, candidate.row))
            continue;
          state.neighbors.push_back(candidate);
          if (state.neighbors.size() == 2 * query.neighbor_count)
            state.truncate(query.neighbor_count);
        }
      }
    });
    for (size_t i = 0; i < nearest.size(); ++i) {
      nearest[i].truncate(query.neighbor_count);
      std::ranges::sort(nearest[i].neighbors);
      lists[anchor_range.begin + i] = std::move(nearest[i].neighbors);
    }
  });
  return lists;
}

std::vector<RowIndex> sample_anchors(const Sketch& sketch, size_t anchor_count,
                                     const std::function<bool(size_t row)>& is_eligible) {
  const auto get_stratum = [&](size_t row) {
    return sketch.has_classes ? sketch.labels[0][row] : 0;
  };
  std::array<uint64_t, 256> stratum_sizes{};
  for (size_t row = 0; row < sketch.row_count(); ++row) {
    if (is_eligible(row)) ++stratum_sizes[get_stratum(row)];
  }
  sketch.row_distribution.allreduce_sum(std::span<uint64_t>(stratum_sizes));
  // The smallest quota for each stratum that yields `anchor_count` rows in total.
  size_t quota = 0;
  for (size_t total_count = 0; total_count < anchor_count && quota < anchor_count; ++quota)
    total_count +=
        std::ranges::count_if(stratum_sizes, [&](uint64_t size) { return size > quota; });
  std::vector<RowIndex> anchors;
  sketch.row_distribution.for_each_row([&](size_t row, size_t global_row) {
    if (sample_integer(anchor_count, global_row, stratum_sizes[get_stratum(row)]) < quota &&
        is_eligible(row))
      anchors.push_back(row);
  });
  return anchors;
}

}  // namespace gbdt
