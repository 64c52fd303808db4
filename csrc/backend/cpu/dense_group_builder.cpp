#include "backend/cpu/dense_group_builder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <map>
#include <optional>

#include "backend/cpu/coarse_pair.hpp"
#include "binning/transpose.hpp"
#include "runtime/assert.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// Padding keeps a row within one cache line. Larger groups are left unpadded to save memory.
constexpr size_t kMaxPaddedBytes = size_t{128} << 20;

// The contents of one byte of a row.
struct RowByte {
  const FeatureBundle* bundle;
  // If set, `bundle` has one feature, and the byte is a coarse pair.
  bool is_coarse = false;
  const FeatureBundle* second_bundle = nullptr;  // of the pair; null if its high bits are unused

  bool needs_unpacking() const { return bundle->features.size() > 1 || second_bundle != nullptr; }
};

// A coarse feature that is in a bundle stays there, because it costs no update.
std::vector<RowByte> assign_row_bytes(std::span<const FeatureBundle> bundles,
                                      const CoarseGrid& grid,
                                      std::span<const uint8_t> feature_mask) {
  const auto is_selected = [&](FeatureIndex feature) { return feature_mask[feature] != 0; };
  std::vector<RowByte> bytes;
  std::optional<size_t> unpaired_index;
  for (const FeatureBundle& bundle : bundles) {
    if (!feature_mask.empty() && std::ranges::none_of(bundle.features, is_selected)) continue;
    if (bundle.features.size() > 1 || grid.find_coarse_bins(bundle.features.front()) == nullptr) {
      bytes.push_back({.bundle = &bundle});
    } else if (unpaired_index) {
      bytes[*unpaired_index].second_bundle = &bundle;
      unpaired_index.reset();
    } else {
      unpaired_index = bytes.size();
      bytes.push_back({.bundle = &bundle, .is_coarse = true});
    }
  }
  return bytes;
}

// Returns the table that maps a coarse pair to the bin of its first or its second feature.
std::vector<BinIndex> make_pair_decode_table(bool is_second) {
  std::vector<BinIndex> decode_table(kCoarseBinCount * kCoarseBinCount);
  for (size_t pair = 0; pair < decode_table.size(); ++pair) {
    decode_table[pair] = is_second ? pair / kCoarseBinCount : pair % kCoarseBinCount;
  }
  return decode_table;
}

uint32_t find_most_frequent_bin(std::span<const BinIndex> decode_table) {
  std::array<int, 256> counts{};
  for (const BinIndex bin : decode_table) ++counts[bin];
  return std::ranges::max_element(counts) - counts.begin();
}

void add_transfers(FeatureGroup::UnpackPlan& plan, const FeatureGroup::FeatureStorage& storage,
                   uint32_t first_packed_bin, uint32_t bin_count) {
  const uint32_t most_frequent_bin = find_most_frequent_bin(storage.decode_table);
  for (uint32_t joint_bin = 0; joint_bin < storage.decode_table.size(); ++joint_bin) {
    const uint32_t bin = storage.decode_table[joint_bin];
    if (bin == most_frequent_bin) continue;
    plan.transfers.push_back({plan.first_packed_bin + joint_bin, first_packed_bin + bin});
  }
  plan.implicit_bins.push_back({first_packed_bin, bin_count, most_frequent_bin});
}

void append_bin_run(FeatureGroup& group, FeatureGroup::BinRun run, bool extends_last_run) {
  if (extends_last_run) {
    group.bin_runs.back().bin_count += run.bin_count;
  } else {
    group.bin_runs.push_back(run);
  }
}

// Sets `features`, `storage` and `bin_count`.
void add_features(FeatureGroup& group, const BinnedMatrix& matrix, const CoarseGrid& grid,
                  std::span<const uint8_t> feature_mask, std::span<const RowByte> bytes) {
  std::map<FeatureIndex, FeatureGroup::FeatureStorage> storage_by_feature;
  for (uint32_t byte = 0; byte < bytes.size(); ++byte) {
    const auto [bundle, is_coarse, second_bundle] = bytes[byte];
    if (is_coarse) {
      storage_by_feature[bundle->features.front()] = {byte, make_pair_decode_table(false)};
      if (second_bundle == nullptr) continue;
      storage_by_feature[second_bundle->features.front()] = {byte, make_pair_decode_table(true)};
      continue;
    }
    for (size_t i = 0; i < bundle->features.size(); ++i) {
      if (!feature_mask.empty() && feature_mask[bundle->features[i]] == 0) continue;
      std::vector<BinIndex> decode_table = bundle->decode_tables[i];
      if (const CoarseBins* coarse_bins = grid.find_coarse_bins(bundle->features[i])) {
        for (BinIndex& bin : decode_table) bin = coarse_bins->get_coarse_bin(bin);
      }
      storage_by_feature[bundle->features[i]] = {byte, std::move(decode_table)};
    }
  }
  for (auto& [feature_index, storage] : storage_by_feature) {
    const Feature& feature = matrix.features()[feature_index];
    const size_t bin_count =
        grid.find_coarse_bins(feature_index) != nullptr ? kCoarseBinCount : feature.bin_count();
    group.features.push_back({.feature_index = feature_index,
                              .first_bin = static_cast<uint32_t>(group.bin_count),
                              .bin_count = static_cast<uint32_t>(bin_count),
                              .is_categorical = feature.is_categorical});
    group.storage.push_back(std::move(storage));
    group.bin_count += bin_count;
  }
}

// Returns a dense group without its row data.
FeatureGroup make_group_layout(const BinnedMatrix& matrix, const CoarseGrid& grid,
                               std::span<const uint8_t> feature_mask,
                               std::span<const RowByte> bytes) {
  GBDT_ASSERT(!bytes.empty() && bytes.size() <= kMaxGroupWidth);
  FeatureGroup group;
  group.width = bytes.size();
  add_features(group, matrix, grid, feature_mask, bytes);
  group.unpack_plans.resize(group.width);
  group.packed_bin_count = group.width * kPackedBinStride;
  bool is_previous_bundled = false;
  for (size_t i = 0; i < group.features.size(); ++i) {
    const FeatureLayout& feature = group.features[i];
    const FeatureGroup::FeatureStorage& storage = group.storage[i];
    const RowByte& byte = bytes[storage.byte_offset];
    const bool is_bundled = byte.needs_unpacking();
    // Zero padding follows every run, because the kernels read past its end.
    if (is_bundled && !is_previous_bundled) group.packed_bin_count += kVectorBins;
    const auto first_packed_bin = static_cast<uint32_t>(
        is_bundled ? group.packed_bin_count : storage.byte_offset * kPackedBinStride);
    append_bin_run(group, {first_packed_bin, feature.first_bin, feature.bin_count},
                   is_bundled && is_previous_bundled);
    if (is_bundled) {
      FeatureGroup::UnpackPlan& plan = group.unpack_plans[storage.byte_offset];
      plan.first_packed_bin = storage.byte_offset * kPackedBinStride;
      plan.joint_bin_count = storage.decode_table.size();
      if (byte.is_coarse) {
        plan.pair_destinations.push_back(first_packed_bin);
      } else {
        add_transfers(plan, storage, first_packed_bin, feature.bin_count);
      }
      group.packed_bin_count += feature.bin_count;
    }
    is_previous_bundled = is_bundled;
  }
  group.packed_bin_count += kVectorBins;
  group.total_bin = group.features.front().bin_count - 1;
  std::erase_if(group.unpack_plans, [](const auto& plan) { return plan.joint_bin_count == 0; });
  return group;
}

// Passes of eight bytes amortize the staging copy if the rows exceed the L2 cache, and they touch
// more packed bins than fit in the L1 cache beside the rows. CPUs with AVX-512 and a 48 KiB L1
// cache are fast enough in one pass.
size_t choose_pass_count(const FeatureGroup& group, size_t row_count) {
  constexpr size_t kL2CacheBytes = size_t{1} << 20;
  constexpr size_t kSampleRows = 32;  // these touch 20 cache lines per byte if bins are uniform
  const bool has_large_l1_cache =
      get_l1_cache_bytes() >= (48 << 10) && get_active_isa() == Isa::avx512;
  if (has_large_l1_cache || group.width <= 10 || row_count * group.width <= kL2CacheBytes) return 1;
  size_t cache_line_count = 0;
  for (size_t byte = 0; byte < group.width; ++byte) {
    std::bitset<32> touched_lines;
    for (size_t i = 0; i < kSampleRows; ++i) {
      touched_lines.set(group.row_data[i * row_count / kSampleRows * group.stride + byte] / 8);
    }
    cache_line_count += touched_lines.count();
  }
  return cache_line_count > 16 * group.width ? ceil_div(group.width, 8) : 1;
}

// Inline gradients pay if the rows and their gradients exceed a core's share of the L3 cache, and
// if a row still fits half of a cache line. In a memory-mapped file, every tree would write to
// disk.
bool should_inline_gradients(const FeatureGroup& group, const BinnedMatrix& matrix) {
  constexpr size_t kL3CacheBytes = size_t{12} << 20;
  const size_t row_bytes = group.width + sizeof(uint64_t);
  return row_bytes <= kMaxGroupWidth && matrix.row_count() * row_bytes > kL3CacheBytes &&
         matrix.storage_directory().empty();
}

// Returns the bytes of the rows in `block`. A coarse pair is encoded in `scratch`.
const BinIndex* read_row_bytes(const RowByte& byte, const BinnedMatrix& matrix,
                               const CoarseGrid& grid, IndexRange block, BinIndex* scratch) {
  if (!byte.bundle->joint_bins.empty()) return &byte.bundle->joint_bins[block.begin];
  const auto get_column = [&](const FeatureBundle* bundle) -> CoarseColumn {
    if (bundle == nullptr) return {};
    const FeatureIndex feature = bundle->features.front();
    return {matrix.get_dense_bins(feature) + block.begin, grid.find_coarse_bins(feature)};
  };
  if (!byte.is_coarse) return get_column(byte.bundle).bins;
  get_kernels<CoarsePairKernels>().encode_pair(
      get_column(byte.bundle), get_column(byte.second_bundle), block.size(), scratch);
  return scratch;
}

// Reuses `group.row_data` if it is large enough.
void fill_row_data(FeatureGroup& group, const BinnedMatrix& matrix, const CoarseGrid& grid,
                   std::span<const RowByte> bytes, ThreadPool& pool) {
  // Shorter runs of many columns would defeat the hardware prefetcher.
  constexpr size_t kTaskRows = 4096;
  const IndexRange all_rows{0, matrix.row_count()};
  const size_t row_bytes =
      group.has_inline_gradients ? round_up(group.width, 8) + sizeof(uint64_t) : group.width;
  const size_t padded_bytes = std::bit_ceil(row_bytes);
  group.stride = padded_bytes * all_rows.size() <= kMaxPaddedBytes ? padded_bytes : row_bytes;
  if (group.row_data.empty() || group.row_data.size() < group.stride * all_rows.size()) {
    group.row_data = {};
    group.row_data = matrix.allocate_storage(group.stride * all_rows.size());
  }
  std::vector<AlignedBuffer<BinIndex>> scratch(pool.size());
  pool.parallel_for(ceil_div(all_rows.size(), kTaskRows), [&](size_t task_index,
                                                              size_t thread_index) {
    constexpr size_t kScratchStride = kTaskRows + 64;  // maps the columns to different cache sets
    if (scratch[thread_index].empty()) {
      scratch[thread_index] = AlignedBuffer<BinIndex>(bytes.size() * kScratchStride);
    }
    const IndexRange block = all_rows.get_chunk(task_index, kTaskRows);
    std::array<const BinIndex*, kMaxGroupWidth> columns;
    for (size_t i = 0; i < bytes.size(); ++i) {
      columns[i] =
          read_row_bytes(bytes[i], matrix, grid, block, &scratch[thread_index][i * kScratchStride]);
    }
    get_kernels<TransposeKernels>().transpose_columns({columns.data(), bytes.size()}, block.size(),
                                                      group.stride,
                                                      &group.row_data[block.begin * group.stride]);
  });
  group.pass_count = choose_pass_count(group, all_rows.size());
}

}  // namespace

DenseGroupBuilder DenseGroupBuilder::make_local(const BinnedMatrix& matrix,
                                                size_t typical_row_count, size_t min_group_count,
                                                ThreadPool& pool) {
  DenseGroupBuilder builder;
  builder.sections_.push_back(
      find_feature_bundles(matrix, {0, matrix.features().size()}, typical_row_count, pool));
  builder.min_group_count_ = min_group_count;
  return builder;
}

// The bundles depend on the local rows, so each section is limited to one group.
DenseGroupBuilder DenseGroupBuilder::make_distributed(const BinnedMatrix& matrix,
                                                      size_t typical_row_count, ThreadPool& pool) {
  const size_t feature_count = matrix.features().size();
  const size_t section_count = ceil_div(feature_count, kMaxGroupWidth);
  DenseGroupBuilder builder;
  for (size_t index = 0; index < section_count; ++index) {
    const IndexRange features{index * feature_count / section_count,
                              (index + 1) * feature_count / section_count};
    builder.sections_.push_back(find_feature_bundles(matrix, features, typical_row_count, pool));
  }
  return builder;
}

void DenseGroupBuilder::build_groups(const BinnedMatrix& matrix, const CoarseGrid& grid,
                                     std::span<const uint8_t> feature_mask,
                                     std::vector<FeatureGroup>& groups, ThreadPool& pool) {
  for (; !groups.empty() && !groups.back().is_sparse; groups.pop_back()) {
    free_list_.push_back(std::move(groups.back().row_data));
  }
  for (const std::vector<FeatureBundle>& bundles : sections_) {
    const std::vector<RowByte> bytes = assign_row_bytes(bundles, grid, feature_mask);
    const size_t group_count =
        std::min(bytes.size(), round_up(ceil_div(bytes.size(), kMaxGroupWidth), min_group_count_));
    for (size_t index = 0; index < group_count; ++index) {
      const size_t first = index * bytes.size() / group_count;
      const auto group_bytes =
          std::span(bytes).subspan(first, (index + 1) * bytes.size() / group_count - first);
      FeatureGroup& group =
          groups.emplace_back(make_group_layout(matrix, grid, feature_mask, group_bytes));
      group.has_inline_gradients = allows_inline_gradients_ && sections_.size() == 1 &&
                                   group_count == 1 && should_inline_gradients(group, matrix);
      if (!free_list_.empty()) {
        group.row_data = std::move(free_list_.back());
        free_list_.pop_back();
      }
      fill_row_data(group, matrix, grid, group_bytes, pool);
    }
  }
}

}  // namespace gbdt
