// Tracks the rows of each node.
//
// The rows are divided into shards: fixed ranges of consecutive rows. A shard stores 16-bit offsets
// from its first row, ordered so that each node's offsets are contiguous and ascending. Shards are
// partitioned independently by any free thread, and a shard's slice of a column stays in cache
// throughout a batch.
//
// An offset indexes the shard's storage range in the arrays of bins, gradients and covers. That is
// the shard's range of rows, unless the tree reads a CompactSample.
#pragma once

#include <span>
#include <vector>

#include "binning/binned_matrix.hpp"
#include "runtime/types.hpp"
#include "simd/isa.hpp"
#include "tree/grower_backend.hpp"

namespace gbdt {

class RowPartitioner {
 public:
  // A split on the bytes bins[i * stride], where i is an index in a storage range.
  struct SplitColumn {
    const BinIndex* bins;
    size_t stride;
    BinCondition condition;
  };

  RowPartitioner(size_t row_count, size_t thread_count);

  size_t shard_count() const { return shards_.size(); }
  size_t get_shard_index(size_t row) const { return row / rows_per_shard_; }
  IndexRange get_shard_range(size_t shard) const {
    return IndexRange{0, row_offsets_.size()}.get_chunk(shard, rows_per_shard_);
  }
  IndexRange get_storage_range(size_t shard) const { return shards_[shard].storage_range; }
  size_t find_storage_shard(size_t storage_index) const;

  // Starts a tree in one shard. The root receives the rows for which `excluded_mask` is 0, or all
  // rows if `excluded_mask` is null.
  void reset_shard(size_t shard, const uint8_t* excluded_mask, size_t thread_index);
  void split_nodes(std::span<const ExpandEntry> batch, const BinnedMatrix& matrix,
                   ThreadPool& pool);
  // `columns` is parallel to `batch`.
  void split_nodes(std::span<const ExpandEntry> batch, std::span<const SplitColumn> columns,
                   ThreadPool& pool);

  // Gives the shards consecutive storage ranges that fit the root's rows, and returns their total
  // size. The caller must then call renumber_root_rows() for each shard.
  size_t compact_storage_ranges();
  // Moves the root's offsets to `source_offsets`, and numbers its rows consecutively.
  void renumber_root_rows(size_t shard, std::span<uint16_t> source_offsets);

  // Restores ascending row order in `nodes`, which were split and must be in post-order. The set of
  // speculative splits depends on the thread count, so call this before any computation that
  // depends on the order of a leaf's rows.
  void restore_row_order(std::span<const NodeId> nodes, ThreadPool& pool);

  // Returns the node's rows in `shard`, as offsets in the shard's storage range.
  std::span<const uint16_t> get_node_rows(NodeId node, size_t shard) const {
    const Segment segment = shards_[shard].segments[node];
    return {&row_offsets_[shard * rows_per_shard_ + segment.begin], segment.end - segment.begin};
  }
  int64_t count_node_rows(NodeId node) const;

  // Reads the storage indices of a node's rows in order, across shards.
  class RowReader {
   public:
    RowReader(const RowPartitioner& partitioner, NodeId node, size_t skip_count)
        : partitioner_(partitioner), node_(node), offset_(skip_count) {}

    // Writes the next `row_count` row indices to `out`. At least that many must remain.
    void read_rows(size_t row_count, RowIndex* out);

   private:
    const RowPartitioner& partitioner_;
    NodeId node_;
    size_t shard_index_ = 0;
    size_t offset_;
  };

 private:
  struct Segment {
    uint32_t begin;
    uint32_t end;
  };

  struct alignas(64) Shard {
    std::vector<Segment> segments;  // by node
    IndexRange storage_range{};
  };

  struct Scratch {
    AlignedBuffer<uint16_t> row_offsets;
    AlignedBuffer<BinIndex> bins;
  };

  // `column.bins` points to the first row of the shard's storage range.
  void split_node(size_t shard, const ExpandEntry& entry, const SplitColumn& column,
                  size_t thread_index);

  size_t rows_per_shard_;
  AlignedBuffer<uint16_t> row_offsets_;
  std::vector<Shard> shards_;
  std::vector<Scratch> scratch_;  // by thread
};

struct PartitionKernels {
  // Stable partition: moves the rows whose bin goes left to the front, and returns their count.
  // `scratch` must be at least as long as `row_offsets`.
  size_t (*partition_rows)(std::span<uint16_t> row_offsets,
                           const RowPartitioner::SplitColumn& column, uint16_t* scratch);
  // row_offsets[i] = i
  void (*fill_sequence)(std::span<uint16_t> row_offsets);
  // out[i] = first_row + row_offsets[i]
  void (*widen_offsets)(std::span<const uint16_t> row_offsets, RowIndex first_row, RowIndex* out);
};
GBDT_DECLARE_KERNELS(PartitionKernels);

}  // namespace gbdt
