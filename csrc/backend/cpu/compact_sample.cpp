#include "backend/cpu/compact_sample.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

// The size of a sample varies between trees, so a buffer gets a margin when it grows.
template <class T>
void reserve_elements(AlignedBuffer<T>& buffer, size_t size) {
  if (buffer.size() > size) return;
  buffer = {};
  buffer = AlignedBuffer<T>(size + size / 8 + 1);
}

// Copies `CopyBytes` for each row, which is at least `stride`. The next row overwrites the excess,
// so the last rows are copied exactly: another thread writes the rows that follow them.
template <size_t CopyBytes>
void gather_row_bytes(const BinIndex* rows, size_t stride, std::span<const uint16_t> offsets,
                      BinIndex* __restrict out) {
  constexpr size_t kPrefetchDistance = 32;
  static_assert(kPrefetchDistance >= CopyBytes);
  size_t i = 0;
  for (; i + kPrefetchDistance < offsets.size(); ++i) {
    __builtin_prefetch(rows + offsets[i + kPrefetchDistance] * stride);
    std::memcpy(out + i * stride, rows + offsets[i] * stride, CopyBytes);
  }
  for (; i < offsets.size(); ++i) std::memcpy(out + i * stride, rows + offsets[i] * stride, stride);
}

}  // namespace

void CompactSample::gather_rows() {
  reserve_rows(partitioner_.compact_storage_ranges());
  locate_features();
  pool_.parallel_for(partitioner_.shard_count(),
                     [&](size_t shard, size_t) { gather_shard(shard); });
}

void CompactSample::reserve_rows(size_t row_count) {
  const std::vector<FeatureGroup>& groups = plan_.feature_groups;
  row_data_.resize(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    GBDT_ASSERT(!groups[i].is_sparse && !groups[i].has_inline_gradients);
    reserve_elements(row_data_[i], row_count * groups[i].stride);
  }
  if (!source_covers_.empty()) reserve_elements(covers_, row_count);
  reserve_elements(source_offsets_, row_count);
  gradients_.reserve_sample(source_offsets_.size());
}

void CompactSample::locate_features() {
  for (uint32_t group_index = 0; group_index < plan_.feature_groups.size(); ++group_index) {
    const std::vector<FeatureLayout>& features = plan_.feature_groups[group_index].features;
    for (uint32_t i = 0; i < features.size(); ++i) {
      const size_t feature = features[i].feature_index;
      if (feature >= locations_.size()) locations_.resize(feature + 1);
      locations_[feature] = {group_index, i};
    }
  }
}

void CompactSample::gather_shard(size_t shard) {
  const size_t source_row = partitioner_.get_shard_range(shard).begin;
  const IndexRange destination = partitioner_.get_storage_range(shard);
  const auto offsets = source_offsets_.span().subspan(destination.begin, destination.size());
  partitioner_.renumber_root_rows(shard, offsets);
  gradients_.gather_sample(shard, offsets);
  if (!source_covers_.empty()) {
    std::ranges::transform(offsets, &covers_[destination.begin],
                           [&](uint16_t offset) { return source_covers_[source_row + offset]; });
  }
  for (size_t i = 0; i < row_data_.size(); ++i) {
    const size_t stride = plan_.feature_groups[i].stride;
    const auto gather = stride <= 16 ? gather_row_bytes<16> : gather_row_bytes<kMaxGroupWidth>;
    gather(&plan_.feature_groups[i].row_data[source_row * stride], stride, offsets,
           &row_data_[i][destination.begin * stride]);
  }
}

void CompactSample::split_nodes(std::span<const ExpandEntry> batch) {
  std::vector<RowPartitioner::SplitColumn> columns;
  for (const ExpandEntry& entry : batch) columns.push_back(get_split_column(entry.split));
  partitioner_.split_nodes(batch, columns, pool_);
}

// A byte may be a bundle or a coarse pair, so the condition becomes a set of the byte's values.
RowPartitioner::SplitColumn CompactSample::get_split_column(const SplitInfo& split) const {
  const auto [group_index, storage_index] = locations_[split.feature];
  const FeatureGroup& group = plan_.feature_groups[group_index];
  const auto& [byte_offset, decode_table] = group.storage[storage_index];
  const CoarseBins* coarse_bins = plan_.coarse_grid.find_coarse_bins(split.feature);
  BinBitset left_bytes;
  for (size_t byte = 0; byte < decode_table.size(); ++byte) {
    const size_t bin = decode_table[byte];
    const size_t feature_bin = coarse_bins == nullptr ? bin : coarse_bins->get_last_bin(bin);
    if (split.condition.goes_left(static_cast<BinIndex>(feature_bin))) left_bytes.insert(byte);
  }
  return {.bins = get_row_data(group_index) + byte_offset,
          .stride = group.stride,
          .condition = BinCondition::from_bitset(left_bytes)};
}

void CompactSample::convert_to_source_rows(LeafRows& rows) {
  reserve_elements(leaf_offsets_, source_offsets_.size());
  pool_.parallel_for(rows.shard_count, [&](size_t shard, size_t) {
    const size_t first_index = partitioner_.get_storage_range(shard).begin;
    uint16_t* out = &leaf_offsets_[first_index];
    for (size_t leaf = 0; leaf < rows.leaf_count; ++leaf) {
      std::span<const uint16_t>& offsets = rows.segments[leaf * rows.shard_count + shard].offsets;
      std::ranges::transform(
          offsets, out, [&](uint16_t offset) { return source_offsets_[first_index + offset]; });
      offsets = {out, offsets.size()};
      out += offsets.size();
    }
  });
}

}  // namespace gbdt
