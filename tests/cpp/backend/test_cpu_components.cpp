// The histogram cache, the row partitioner and the execution plan.
#include <doctest/doctest.h>

#include <algorithm>

#include "backend/cpu/execution_plan.hpp"
#include "backend/cpu/histogram_cache.hpp"
#include "backend/cpu/row_partitioner.hpp"
#include "support/training_data.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt::testing {
namespace {

BinnedMatrix make_binned_matrix(const DataSpec& spec) {
  ThreadPool pool(1);
  return make_dataset(make_training_input(spec).table, std::nullopt, BoostingParameters(), pool)
      .matrix;
}

HistogramCache make_cache(size_t narrow_node_count) {
  std::vector<FeatureGroup> groups(2);
  groups[0].bin_count = 40;
  groups[1].bin_count = 7;
  const size_t node_bytes = HistogramCache(groups, 3, 0).get_node_bytes(false);
  return {groups, 3, narrow_node_count * node_bytes};
}

TEST_CASE("HistogramCache: evicts the node with the lowest gain and reuses its memory") {
  HistogramCache cache = make_cache(3);
  const std::array gains{5.0, 1.0, 3.0};
  std::vector<const std::byte*> addresses;
  for (NodeId node = 0; node < gains.size(); ++node) {
    NodeHistograms histograms = cache.allocate(false);
    addresses.push_back(histograms.memory.data());
    cache.insert(node, gains[node], std::move(histograms));
  }
  const NodeHistograms reused = cache.allocate(false);
  CHECK((reused.memory.data() == addresses[1]));
  CHECK_FALSE(cache.extract(1).is_allocated());
  CHECK((cache.extract(0).memory.data() == addresses[0]));
  CHECK((cache.extract(2).memory.data() == addresses[2]));
  CHECK_FALSE(cache.extract(2).is_allocated());
  CHECK_FALSE(cache.extract(99).is_allocated());
}

TEST_CASE("HistogramCache: a wide allocation evicts two narrow nodes") {
  HistogramCache cache = make_cache(3);
  for (NodeId node = 0; node < 3; ++node) cache.insert(node, node + 1, cache.allocate(false));
  CHECK(cache.allocate(true).memory.size() == cache.get_node_bytes(true));
  CHECK_FALSE(cache.extract(0).is_allocated());
  CHECK_FALSE(cache.extract(1).is_allocated());
  CHECK(cache.extract(2).is_allocated());
}

TEST_CASE("HistogramCache: exceeds the budget if there is nothing to evict") {
  HistogramCache cache = make_cache(0);
  for (const bool is_wide : {false, true}) {
    NodeHistograms histograms = cache.allocate(is_wide);
    const Histogram first = cache.get_view(histograms, 0);
    const Histogram second = cache.get_view(histograms, 1);
    CHECK((first.data + first.byte_count() == second.data));
    CHECK(first.byte_count() + second.byte_count() == cache.get_used_bytes(is_wide));
    CHECK(cache.get_used_bytes(is_wide) <= cache.get_node_bytes(is_wide));
    CHECK(histograms.memory.size() == cache.get_node_bytes(is_wide));
  }
}

std::vector<RowIndex> read_node_rows(const RowPartitioner& partitioner, NodeId node,
                                     size_t skip_count = 0) {
  std::vector<RowIndex> rows(partitioner.count_node_rows(node) - skip_count);
  RowPartitioner::RowReader reader(partitioner, node, skip_count);
  for_each_block({0, rows.size()},
                 [&](IndexRange block) { reader.read_rows(block.size(), &rows[block.begin]); });
  return rows;
}

ExpandEntry make_entry(NodeId parent, NodeId left_child, FeatureIndex feature,
                       const BinCondition& condition) {
  ExpandEntry entry{};
  entry.parent = parent;
  entry.split.feature = feature;
  entry.split.condition = condition;
  entry.children[0].node = left_child;
  entry.children[1].node = left_child + 1;
  return entry;
}

TEST_CASE("RowPartitioner: partitions stably, and restores the order of discarded splits") {
  constexpr size_t kRowCount = 5003;
  const BinnedMatrix matrix = make_binned_matrix({.row_count = kRowCount, .is_sparse = true});
  REQUIRE(matrix.get_bin_column(5).is_sparse);
  BinBitset odd_bins;
  odd_bins.bits.fill(0xAA);
  const std::array entries{
      make_entry(0, 1, 1,
                 BinCondition::from_threshold(90, matrix.features()[1].missing_bin(), true)),
      make_entry(1, 3, 0, BinCondition::from_bitset(odd_bins)),
      make_entry(2, 5, 5,
                 BinCondition::from_threshold(9, matrix.features()[5].missing_bin(), false))};
  std::vector<uint8_t> excluded_mask(kRowCount + kBufferPaddingBytes);
  std::vector<std::vector<RowIndex>> expected_rows(7);  // by node
  for (RowIndex row = 0; row < kRowCount; ++row) {
    excluded_mask[row] = row % 7 == 0 ? 255 : 0;
    if (excluded_mask[row] == 0) expected_rows[kRootNode].push_back(row);
  }
  std::vector<BinIndex> scratch(kRowCount);
  for (const ExpandEntry& entry : entries) {
    const BinIndex* bins = matrix.read_bins(entry.split.feature, {0, kRowCount}, scratch.data());
    for (const RowIndex row : expected_rows[entry.parent]) {
      const size_t side = entry.split.condition.goes_left(bins[row]) ? 0 : 1;
      expected_rows[entry.children[side].node].push_back(row);
    }
  }

  for (const size_t thread_count : {1, 3}) {
    CAPTURE(thread_count);
    ThreadPool pool(thread_count);
    RowPartitioner partitioner(kRowCount, thread_count);
    for (size_t shard = 0; shard < partitioner.shard_count(); ++shard) {
      partitioner.reset_shard(shard, &excluded_mask[partitioner.get_shard_range(shard).begin], 0);
    }
    partitioner.split_nodes(std::span(entries).first(1), matrix, pool);
    partitioner.split_nodes(std::span(entries).last(2), matrix, pool);
    for (NodeId leaf = 3; leaf < 7; ++leaf) {
      CHECK_FALSE(expected_rows[leaf].empty());
      CHECK(read_node_rows(partitioner, leaf) == expected_rows[leaf]);
    }
    CHECK(read_node_rows(partitioner, kRootNode) != expected_rows[kRootNode]);
    partitioner.restore_row_order(std::array<NodeId, 3>{1, 2, kRootNode}, pool);
    CHECK(read_node_rows(partitioner, kRootNode) == expected_rows[kRootNode]);
    CHECK(std::ranges::equal(read_node_rows(partitioner, kRootNode, 3000),
                             std::span(expected_rows[kRootNode]).subspan(3000)));
  }
}

TEST_CASE("RowPartitioner: shards cover all rows with 16-bit offsets") {
  for (const size_t row_count : {1, 1024, 65'536, 65'537, 1'000'003}) {
    for (const size_t thread_count : {1, 3, 16}) {
      const RowPartitioner partitioner(row_count, thread_count);
      size_t next_row = 0;
      for (size_t shard = 0; shard < partitioner.shard_count(); ++shard) {
        const IndexRange range = partitioner.get_shard_range(shard);
        CHECK(range.begin == next_row);
        CHECK(range.size() <= 65'536);
        CHECK(partitioner.get_shard_index(range.end - 1) == shard);
        next_row = range.end;
      }
      CHECK(next_row == row_count);
    }
  }
}

TEST_CASE("ExecutionPlan: stays within the thread count, and groups each feature once") {
  const BinnedMatrix matrix = make_binned_matrix({.is_sparse = true});
  for (const size_t thread_count : {1, 3, 6}) {
    ThreadPool pool(thread_count);
    for (const size_t tree_count : {1, 4}) {
      CAPTURE(thread_count);
      CAPTURE(tree_count);
      TreeConfig config;
      config.limits.max_leaves = 8;
      config.min_hessians.resize(tree_count);
      const ExecutionPlan plan =
          make_execution_plan(matrix, RowDistribution(matrix.row_count()), config, pool);
      CHECK(plan.traits.concurrent_tree_count == std::min(thread_count, tree_count));
      CHECK(plan.traits.threads_per_tree >= 1);
      CHECK(plan.traits.concurrent_tree_count * plan.traits.threads_per_tree <= thread_count);
      CHECK(plan.max_batch_size >= 1);
      CHECK(HistogramCache(plan.feature_groups, 3, plan.cache_bytes).capacity() >= 4);
      std::vector<int> group_counts(matrix.features().size());
      for (const FeatureGroup& group : plan.feature_groups) {
        for (const FeatureLayout& feature : group.features) {
          ++group_counts[feature.feature_index];
          CHECK(group.is_sparse == matrix.get_bin_column(feature.feature_index).is_sparse);
        }
      }
      CHECK(group_counts == std::vector<int>(matrix.features().size(), 1));
    }
  }
}

TEST_CASE("ExecutionPlan: folds run in parallel unless that idles threads on a large matrix") {
  const BinnedMatrix matrix = make_binned_matrix({});
  const RowDistribution row_distribution(matrix.row_count());
  CHECK(is_fold_parallelism_faster(matrix, row_distribution, 5, 2));
  // The cost is proportional to the fold count, so many folds substitute for a large matrix.
  CHECK(is_fold_parallelism_faster(matrix, row_distribution, 1000, 2));
  CHECK_FALSE(is_fold_parallelism_faster(matrix, row_distribution, 1001, 2));
}

}  // namespace
}  // namespace gbdt::testing
