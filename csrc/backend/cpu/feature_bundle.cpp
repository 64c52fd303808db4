#include "backend/cpu/feature_bundle.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>
#include <optional>

namespace gbdt {
namespace {

constexpr size_t kMaxJointBins = 256;
constexpr size_t kBundledFeaturesPerTask = 64;
constexpr int kMaxFailuresPerBundle = 4;  // a failed try_add_feature() may read an entire column

FeatureBundle make_singleton_bundle(const BinnedMatrix& matrix, FeatureIndex feature) {
  std::vector<BinIndex> identity(matrix.features()[feature].bin_count());
  std::iota(identity.begin(), identity.end(), 0);
  return {.features = {feature}, .decode_tables = {identity}, .joint_bins = {}};
}

using BinPairs = std::vector<std::pair<BinIndex, BinIndex>>;

// Assigns a new joint bin to each distinct pair of `joint_bins` and `bins`, and writes the rows'
// new joint bins to `out`. Returns the pairs by new joint bin, or nullopt if they exceed
// kMaxJointBins. The numbering depends on thread timing, but unpacking the bundle removes that
// dependence.
std::optional<BinPairs> encode_bin_pairs(const BinIndex* joint_bins, const BinIndex* bins,
                                         size_t bin_count, std::span<BinIndex> out,
                                         ThreadPool& pool) {
  // A pair's ID is its new joint bin plus 1, or 0 if unassigned.
  std::vector<std::atomic<uint16_t>> id_table(kMaxJointBins * bin_count);
  BinPairs pairs;
  std::mutex mutex;
  std::atomic<bool> has_overflowed = false;
  pool.parallel_for_blocks(out.size(), [&, joint_bins, bins, out](IndexRange block) {
    if (has_overflowed) return;
    std::atomic<uint16_t>* ids = id_table.data();
    for (size_t row = block.begin; row < block.end; ++row) {
      std::atomic<uint16_t>& entry = ids[bins[row] * kMaxJointBins + joint_bins[row]];
      uint16_t id = entry.load(std::memory_order_relaxed);
      if (id == 0) [[unlikely]] {
        const std::scoped_lock lock(mutex);
        if (entry == 0) {
          pairs.emplace_back(joint_bins[row], bins[row]);
          entry = pairs.size();
        }
        id = entry;
        has_overflowed = pairs.size() > kMaxJointBins;
      }
      out[row] = id - 1;
    }
  });
  return has_overflowed ? std::nullopt : std::optional(pairs);
}

// Returns false, and leaves `bundle` unchanged, if the joint bins would exceed kMaxJointBins.
bool try_add_feature(FeatureBundle& bundle, const BinnedMatrix& matrix, FeatureIndex feature,
                     AlignedBuffer<BinIndex>& scratch, ThreadPool& pool) {
  if (scratch.empty()) scratch = AlignedBuffer<BinIndex>(matrix.row_count());
  const BinIndex* joint_bins = bundle.joint_bins.empty()
                                   ? matrix.get_dense_bins(bundle.features.front())
                                   : bundle.joint_bins.data();
  if (matrix.row_count() == 0) return false;
  const auto pairs = encode_bin_pairs(joint_bins, matrix.get_dense_bins(feature),
                                      matrix.features()[feature].bin_count(), scratch.span(), pool);
  if (!pairs) return false;
  std::swap(bundle.joint_bins, scratch);
  for (std::vector<BinIndex>& decode_table : bundle.decode_tables) {
    std::vector<BinIndex> remapped_table;
    for (const auto& pair : *pairs) remapped_table.push_back(decode_table[pair.first]);
    decode_table = std::move(remapped_table);
  }
  bundle.features.push_back(feature);
  bundle.decode_tables.emplace_back();
  for (const auto& pair : *pairs) bundle.decode_tables.back().push_back(pair.second);
  return true;
}

// Each added feature saves one bin update per row, and costs a few per joint bin.
bool is_bundling_profitable(const FeatureBundle& bundle, size_t typical_row_count) {
  const size_t unpack_cost = bundle.decode_tables.front().size() * (bundle.features.size() + 2);
  return (bundle.features.size() - 1) * typical_row_count > 2 * unpack_cost;
}

// First-fit decreasing, by bin count.
std::vector<FeatureBundle> bundle_features(const BinnedMatrix& matrix,
                                           std::vector<FeatureIndex> pending_features,
                                           size_t typical_row_count, ThreadPool& pool) {
  const auto count_value_bins = [&](FeatureIndex feature) {
    return matrix.features()[feature].missing_bin();
  };
  std::ranges::stable_sort(pending_features, std::greater(), count_value_bins);
  std::vector<FeatureBundle> bundles;
  AlignedBuffer<BinIndex> scratch;
  while (!pending_features.empty()) {
    FeatureBundle bundle = make_singleton_bundle(matrix, pending_features.front());
    std::vector<FeatureIndex> rejected_features;
    int failure_count = 0;
    for (const FeatureIndex feature : std::span(pending_features).subspan(1)) {
      const size_t joint_bin_count = bundle.features.size() == 1
                                         ? count_value_bins(pending_features.front())
                                         : bundle.decode_tables.front().size();
      const bool is_likely_to_fit = joint_bin_count * count_value_bins(feature) <= kMaxJointBins;
      const bool exceeds_bin_limit = joint_bin_count + count_value_bins(feature) > kMaxJointBins;
      if (is_likely_to_fit || (!exceeds_bin_limit && failure_count < kMaxFailuresPerBundle)) {
        if (try_add_feature(bundle, matrix, feature, scratch, pool)) continue;
        ++failure_count;
      }
      rejected_features.push_back(feature);
    }
    pending_features = std::move(rejected_features);
    if (is_bundling_profitable(bundle, typical_row_count)) {
      bundles.push_back(std::move(bundle));
    } else {
      for (const FeatureIndex feature : bundle.features) {
        bundles.push_back(make_singleton_bundle(matrix, feature));
      }
    }
  }
  std::ranges::sort(bundles, {},
                    [](const FeatureBundle& bundle) { return bundle.features.front(); });
  return bundles;
}

}  // namespace

std::vector<FeatureBundle> find_feature_bundles(const BinnedMatrix& matrix, IndexRange features,
                                                size_t typical_row_count, ThreadPool& pool) {
  std::vector<std::vector<FeatureIndex>> task_features;
  for (FeatureIndex feature = features.begin; feature < features.end; ++feature) {
    if (matrix.get_bin_column(feature).is_sparse) continue;
    if (task_features.empty() || task_features.back().size() == kBundledFeaturesPerTask) {
      task_features.emplace_back();
    }
    task_features.back().push_back(feature);
  }
  std::vector<std::vector<FeatureBundle>> task_results(task_features.size());
  pool.parallel_for(task_results.size(), [&](size_t task_index, size_t) {
    NestedThreadPool nested_pool(pool, pool.size() / task_results.size());
    task_results[task_index] = bundle_features(matrix, task_features[task_index], typical_row_count,
                                               nested_pool.get_pool());
  });
  std::vector<FeatureBundle> bundles;
  for (auto& result : task_results) std::ranges::move(result, std::back_inserter(bundles));
  return bundles;
}

}  // namespace gbdt
