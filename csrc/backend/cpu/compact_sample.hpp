// A contiguous copy of the rows that one tree samples.
//
// In the full matrix, nearly every sampled row of a node is on a separate cache line, both in its
// feature groups and in the column of a split. The copy is read once in row order, and all later
// passes of the tree then have a working set in proportion to the sample.
#pragma once

#include <span>
#include <vector>

#include "backend/cpu/execution_plan.hpp"
#include "backend/cpu/quantized_gradients.hpp"

namespace gbdt {

class CompactSample {
 public:
  // All feature groups of `plan` must be dense. `covers` has each row's weight, or is empty.
  CompactSample(const ExecutionPlan& plan, RowPartitioner& partitioner,
                QuantizedGradients& gradients, std::span<const float> covers, ThreadPool& pool)
      : plan_(plan),
        partitioner_(partitioner),
        gradients_(gradients),
        source_covers_(covers),
        pool_(pool) {}

  // Copies the root's rows. The partitioner and the gradients then index the copy, until the next
  // tree's gradients are quantized.
  void gather_rows();

  // Replaces FeatureGroup::row_data of the group with that index.
  const BinIndex* get_row_data(size_t group_index) const { return row_data_[group_index].data(); }
  // Empty if all weights are 1.
  std::span<const float> covers() const { return covers_.span(); }

  void split_nodes(std::span<const ExpandEntry> batch);

  // Converts the offsets of `rows` to those of the full matrix. They are valid until the next call.
  void convert_to_source_rows(LeafRows& rows);

 private:
  struct FeatureLocation {
    uint32_t group_index;
    uint32_t storage_index;  // in FeatureGroup::storage
  };

  void reserve_rows(size_t row_count);
  void locate_features();
  void gather_shard(size_t shard);
  RowPartitioner::SplitColumn get_split_column(const SplitInfo& split) const;

  const ExecutionPlan& plan_;
  RowPartitioner& partitioner_;
  QuantizedGradients& gradients_;
  std::span<const float> source_covers_;
  ThreadPool& pool_;
  std::vector<FeatureLocation> locations_;         // by feature
  std::vector<AlignedBuffer<BinIndex>> row_data_;  // by feature group
  AlignedBuffer<float> covers_;
  AlignedBuffer<uint16_t> source_offsets_;  // of each sampled row, within its shard
  AlignedBuffer<uint16_t> leaf_offsets_;    // the storage of convert_to_source_rows()
};

}  // namespace gbdt
