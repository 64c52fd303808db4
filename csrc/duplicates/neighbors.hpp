// Exact nearest neighbors of a few anchor rows among all the rows of a sketch.
#pragma once

#include "duplicates/sketch.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct Neighbor {
  uint32_t distance;
  RowIndex row;

  auto operator<=>(const Neighbor&) const = default;
};

// For each anchor, in ascending order of distance and then of row.
using NeighborLists = std::vector<std::vector<Neighbor>>;

enum class RowMetric : uint8_t {
  position,  // Sketch::compute_distance
  mismatch,  // the sum of get_surprisal over the columns in which a row differs from the anchor
};

struct NeighborQuery {
  RowMetric metric;
  ColumnMask columns;
  size_t neighbor_count;
  // Whether `row` is excluded from the neighbors of the anchor with index `anchor`.
  std::function<bool(size_t anchor, size_t row)> is_excluded;
};

// Returns the self-information of `bin`, in half bits, up to kMaxColumnDistance.
uint8_t get_surprisal(const SketchColumn& column, uint8_t bin);

// Each row of `anchors` is an anchor. Searches the local rows of `sketch`.
NeighborLists find_neighbors(const Sketch& sketch, const Sketch& anchors,
                             const NeighborQuery& query, ThreadPool& pool);

// Samples about `anchor_count` eligible rows over all workers, and returns the local ones. Classes
// are sampled equally, so that the duplicates of a rare class are detected. Collective.
std::vector<RowIndex> sample_anchors(const Sketch& sketch, size_t anchor_count,
                                     const std::function<bool(size_t row)>& is_eligible);

// One column's term of a distance.
struct DistanceTerm {
  const uint8_t* values;  // of a block of rows, readable up to kBlockRows
  uint8_t anchor_value;
  uint8_t mismatch_cost;  // added if the values differ; 0 to add their capped difference instead
};

struct NeighborKernels {
  // Writes the rows of the block whose distance is below `limit`, and returns their count.
  size_t (*find_rows_within_limit)(std::span<const DistanceTerm> terms, size_t row_count,
                                   uint16_t limit, Neighbor* output);
};
GBDT_DECLARE_KERNELS(NeighborKernels);

}  // namespace gbdt
