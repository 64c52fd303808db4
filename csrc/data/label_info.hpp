// The per-row training data other than features: labels, sample weights, offsets and groups.
#pragma once

#include <vector>

#include "data/table_gather.hpp"
#include "runtime/assert.hpp"
#include "runtime/types.hpp"
#include "simd/exact_sum.hpp"

namespace gbdt {

// A partition of rows into groups, which are indexed in order of their first row. On a cluster,
// every worker has every group, with only its local rows, so `size()` is equal on all workers.
struct RowGroups {
  std::vector<RowIndex> row_indices;     // sorted by group
  std::vector<size_t> group_offsets{0};  // into `row_indices`, followed by its size
  bool is_inferred = false;              // by find_duplicate_groups, not specified by the caller

  RowGroups() = default;
  // Groups the rows that have equal `group_ids`, which are non-negative integers.
  RowGroups(const Column& group_ids, size_t row_count);

  // `global_ids` has the group id of each row of all workers.
  static RowGroups make_inferred(std::span<const uint32_t> global_ids,
                                 const RowDistribution& distribution);

  // Returns the group index of each row of all workers. Collective.
  std::vector<uint32_t> gather_ids(const RowDistribution& distribution) const;
  // Returns the inferred groups of `selected_rows`. Collective.
  RowGroups select_rows(std::span<const RowIndex> selected_rows,
                        const RowDistribution& selected_distribution) const;

  size_t size() const { return group_offsets.size() - 1; }
  std::span<const RowIndex> operator[](size_t group) const {
    GBDT_ASSERT(group < size());
    return std::span(row_indices)
        .subspan(group_offsets[group], group_offsets[group + 1] - group_offsets[group]);
  }
};

struct LabelInfo {
  size_t row_count = 0;  // on this worker
  RowDistribution row_distribution;
  std::vector<Column> labels;
  size_t class_count = 0;         // if nonzero, each label is a class index below it
  AlignedBuffer<double> weights;  // positive, with mean 1; empty if all weights are equal
  bool is_weighted = false;       // the same on all workers, even one without rows
  std::vector<Column> offsets;    // empty, one shared by all outputs, or one per output
  RowGroups query_groups;         // for ranking
  SharedOwners owners;

  // The row count over all workers, which is also the sum of the weights.
  double total_row_count() const {
    return static_cast<double>(row_distribution.global_row_count());
  }
  const Column& get_labels(size_t output) const { return labels[output % labels.size()]; }
  const Column& get_offsets(size_t output) const { return offsets[output % offsets.size()]; }
  double get_weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }

  // Returns the median weight of a sample of the rows, which is robust to outliers. Collective.
  double estimate_median_weight() const;

  // Multiplies `values` by the weights of the rows in `block`.
  void apply_weights(IndexRange block, double* values) const {
    if (weights.empty()) return;
    for (size_t i = 0; i < block.size(); ++i) values[i] *= weights[block.begin + i];
  }

  // Returns the weighted mean of the values that fill_block(block, values) writes. Collective.
  template <class BlockFiller>
  double compute_weighted_mean(ThreadPool& pool, const BlockFiller& fill_block) const {
    const ExactSum local_sum = pool.parallel_sum_blocks(row_count, [&](IndexRange block) {
      Block<double> values;
      fill_block(block, values.data());
      apply_weights(block, values.data());
      return ExactSum(values.data(), block.size());
    });
    return row_distribution.allreduce(local_sum).value() / total_row_count();
  }

  // Returns each class's fraction of the total weight. The labels must be class indices below
  // `fraction_count`. Collective.
  std::vector<double> compute_class_fractions(size_t fraction_count) const;

  // Sums the first `value_count` of `values` in eight interleaved accumulators: a fixed order that
  // compilers can still vectorize. Pads `values` with zeros to a multiple of eight.
  static double sum_block(Block<double>& values, size_t value_count) {
    GBDT_ASSERT(value_count <= values.size());
    constexpr size_t kLaneCount = 8;
    std::array<double, kLaneCount> partial_sums{};
    for (size_t i = value_count; i % kLaneCount != 0; ++i) values[i] = 0;
    for (size_t i = 0; i < value_count; i += kLaneCount) {
      for (size_t lane = 0; lane < kLaneCount; ++lane) partial_sums[lane] += values[i + lane];
    }
    double sum = 0;
    for (const double partial_sum : partial_sums) sum += partial_sum;
    return sum;
  }
};

}  // namespace gbdt
