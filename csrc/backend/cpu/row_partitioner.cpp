#include "backend/cpu/row_partitioner.hpp"

#include <algorithm>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxShardRows = size_t{1} << 16;

// Makes equal shards, a few per thread. Sums over shards are exact, so the shard size never affects
// the model.
size_t choose_rows_per_shard(size_t row_count, size_t thread_count) {
  const size_t shards_per_thread =
      thread_count == 1 ? 1 : std::clamp<size_t>(row_count / (thread_count * 16384), 1, 4);
  const size_t shard_count = round_up(ceil_div(std::max<size_t>(row_count, 1), kMaxShardRows),
                                      thread_count * shards_per_thread);
  return std::max(round_up(ceil_div(row_count, shard_count), kBlockRows), 2 * kBlockRows);
}

}  // namespace

RowPartitioner::RowPartitioner(size_t row_count, size_t thread_count)
    : rows_per_shard_(choose_rows_per_shard(row_count, thread_count)),
      row_offsets_(row_count),
      shards_(ceil_div(row_count, rows_per_shard_)) {
  GBDT_ASSERT(rows_per_shard_ <= kMaxShardRows);
  for (size_t i = 0; i < thread_count; ++i) {
    scratch_.push_back(
        {AlignedBuffer<uint16_t>(rows_per_shard_), AlignedBuffer<BinIndex>(rows_per_shard_)});
  }
}

void RowPartitioner::reset_shard(size_t shard, const uint8_t* excluded_mask, size_t thread_index) {
  const IndexRange range = get_shard_range(shard);
  const auto offsets = row_offsets_.span().subspan(range.begin, range.size());
  const PartitionKernels& kernels = get_kernels<PartitionKernels>();
  kernels.fill_sequence(offsets);
  // A default BinCondition sends only the value 0 left.
  const size_t included_count =
      excluded_mask == nullptr ? offsets.size()
                               : kernels.partition_rows(offsets, {excluded_mask, 1, BinCondition{}},
                                                        scratch_[thread_index].row_offsets.data());
  shards_[shard].segments.assign(1, {0, static_cast<uint32_t>(included_count)});
  shards_[shard].storage_range = range;
}

size_t RowPartitioner::compact_storage_ranges() {
  size_t row_count = 0;
  for (Shard& shard : shards_) {
    shard.storage_range = {row_count, row_count + shard.segments[kRootNode].end};
    row_count = shard.storage_range.end;
  }
  return row_count;
}

void RowPartitioner::renumber_root_rows(size_t shard, std::span<uint16_t> source_offsets) {
  GBDT_ASSERT(source_offsets.size() == get_node_rows(kRootNode, shard).size());
  const auto offsets = row_offsets_.span().subspan(shard * rows_per_shard_, source_offsets.size());
  std::ranges::copy(offsets, source_offsets.begin());
  get_kernels<PartitionKernels>().fill_sequence(offsets);
}

size_t RowPartitioner::find_storage_shard(size_t storage_index) const {
  const auto precedes_index = [&](const Shard& shard) {
    return shard.storage_range.end <= storage_index;
  };
  return std::ranges::partition_point(shards_, precedes_index) - shards_.begin();
}

void RowPartitioner::split_nodes(std::span<const ExpandEntry> batch, const BinnedMatrix& matrix,
                                 ThreadPool& pool) {
  GBDT_ASSERT(!batch.empty() && pool.size() <= scratch_.size());
  pool.parallel_for(shard_count(), [&](size_t shard, size_t thread_index) {
    for (const ExpandEntry& entry : batch) {
      const BinIndex* bins = matrix.read_bins(entry.split.feature, get_shard_range(shard),
                                              scratch_[thread_index].bins.data());
      split_node(shard, entry, {bins, 1, entry.split.condition}, thread_index);
    }
  });
}

void RowPartitioner::split_nodes(std::span<const ExpandEntry> batch,
                                 std::span<const SplitColumn> columns, ThreadPool& pool) {
  GBDT_ASSERT(batch.size() == columns.size() && pool.size() <= scratch_.size());
  pool.parallel_for(shard_count(), [&](size_t shard, size_t thread_index) {
    for (size_t i = 0; i < batch.size(); ++i) {
      SplitColumn column = columns[i];
      column.bins += get_storage_range(shard).begin * column.stride;
      split_node(shard, batch[i], column, thread_index);
    }
  });
}

void RowPartitioner::split_node(size_t shard, const ExpandEntry& entry, const SplitColumn& column,
                                size_t thread_index) {
  std::vector<Segment>& segments = shards_[shard].segments;
  GBDT_ASSERT(entry.parent < segments.size() && entry.children[1].node >= segments.size());
  segments.resize(entry.children[1].node + 1);
  const auto [begin, end] = segments[entry.parent];
  const uint32_t middle = begin + get_kernels<PartitionKernels>().partition_rows(
                                      {&row_offsets_[shard * rows_per_shard_ + begin], end - begin},
                                      column, scratch_[thread_index].row_offsets.data());
  segments[entry.children[0].node] = {begin, middle};
  segments[entry.children[1].node] = {middle, end};
}

void RowPartitioner::restore_row_order(std::span<const NodeId> nodes, ThreadPool& pool) {
  pool.parallel_for(nodes.empty() ? 0 : shard_count(), [&](size_t shard, size_t) {
    uint16_t* offsets = &row_offsets_[shard * rows_per_shard_];
    for (const NodeId node : nodes) {
      const auto [begin, end] = shards_[shard].segments[node];
      std::inplace_merge(offsets + begin, std::is_sorted_until(offsets + begin, offsets + end),
                         offsets + end);
    }
  });
}

int64_t RowPartitioner::count_node_rows(NodeId node) const {
  size_t row_count = 0;
  for (size_t shard = 0; shard < shard_count(); ++shard) {
    row_count += get_node_rows(node, shard).size();
  }
  return static_cast<int64_t>(row_count);
}

void RowPartitioner::RowReader::read_rows(size_t row_count, RowIndex* out) {
  while (row_count > 0) {
    GBDT_ASSERT(shard_index_ < partitioner_.shard_count());
    const auto row_offsets = partitioner_.get_node_rows(node_, shard_index_);
    if (offset_ >= row_offsets.size()) {
      offset_ -= row_offsets.size();
      ++shard_index_;
      continue;
    }
    const size_t read_count = std::min(row_count, row_offsets.size() - offset_);
    get_kernels<PartitionKernels>().widen_offsets(
        row_offsets.subspan(offset_, read_count),
        partitioner_.get_storage_range(shard_index_).begin, out);
    offset_ += read_count;
    out += read_count;
    row_count -= read_count;
  }
}

}  // namespace gbdt
