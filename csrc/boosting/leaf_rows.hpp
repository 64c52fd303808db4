// The sampled training rows of each leaf of a tree, in host memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gbdt {

// The rows are divided into shards of consecutive rows, so that a pass over one shard's leaves
// stays in cache.
struct LeafRows {
  // The rows of one leaf in one shard: first_row + offsets[i], ascending.
  struct Segment {
    size_t first_row = 0;
    std::span<const uint16_t> offsets;
  };

  size_t leaf_count = 0;
  size_t shard_count = 0;
  std::vector<Segment> segments;   // by leaf, then shard
  std::span<const float> weights;  // by row, including importance weights; empty if all are 1

  template <class Visitor>
  void for_each_row(size_t leaf, size_t shard, const Visitor& visit) const {
    const Segment segment = segments[leaf * shard_count + shard];
    for (const uint16_t offset : segment.offsets) visit(segment.first_row + offset);
  }

  double get_weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

}  // namespace gbdt
