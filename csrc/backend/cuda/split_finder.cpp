#include "backend/cuda/split_finder.hpp"

#include <bit>

#include "runtime/error.hpp"

namespace gbdt::cuda {
namespace {

constexpr size_t kQueriesPerTask = 16;

template <class T>
std::span<const T> stage_span(Stream& stream, std::span<const T> values) {
  return {stream.stage(values), values.size()};
}

// Converts the first `bin_count` cumulative bins of each channel to kCoarseBinCount, in place.
void merge_bins(const Histogram& histogram, size_t bin_count, const CoarseBins& coarse_bins) {
  for (size_t channel = 0; channel < histogram.channel_count; ++channel) {
    auto* sums = histogram.channel_data<int64_t>(channel);
    for (size_t i = 0; i < coarse_bins.last_bins.size(); ++i)
      sums[i] = sums[coarse_bins.last_bins[i]];
    sums[kCoarseBinCount - 1] = sums[bin_count - 1];
  }
}

}  // namespace

ScanBatch SplitFinder::stage_batch(std::span<const HistogramQuery> queries) {
  // Every node of a tree has the same directions.
  const auto monotone_directions =
      stage_span(stream_, queries[0].query->constraints.monotone_directions);
  std::vector<ScanQuery> scan_queries;
  scan_queries.reserve(queries.size());
  for (const auto& [query, histogram] : queries) {
    NodeConstraints constraints = query->constraints;
    constraints.feature_mask = stage_span(stream_, constraints.feature_mask);
    constraints.monotone_directions = monotone_directions;
    scan_queries.push_back({histogram, constraints});
  }
  ScanConfig config = split_evaluator_.get_scan_config();
  config.outputs = stage_span(stream_, config.outputs);
  const Device& device = stream_.device();
  ScanBatch batch{
      .shape = features_.shape,
      .config = config,
      .coarse_bins =
          features_.coarse_grid.features.empty() ? nullptr : features_.coarse_bins.data(),
      .queries = stream_.stage(scan_queries),
      .query_count = static_cast<uint32_t>(queries.size()),
      .nodes = nodes_.reserve(device, queries.size()),
      .node_outputs = node_outputs_.reserve(device, queries.size() * config.outputs.size()),
      .results = nullptr,
      .result_stride = static_cast<uint32_t>(Histogram::compute_stride(
          {.features = {}, .bin_count = features_.max_bin_count, .features_with_missing = {}}))};
  batch.results = results_.reserve(device, queries.size() * batch.get_result_size());
  return batch;
}

void SplitFinder::find_best_splits(std::span<const HistogramQuery> queries) {
  if (queries.empty()) return;
  const ScanBatch batch = stage_batch(queries);
  stream_.launch(PrepareScansArguments{batch}, ceil_div(queries.size(), kThreadsPerBlock));
  stream_.launch(ScanSplitsArguments{batch}, queries.size() * batch.shape.group_count);
  stream_.launch(GatherBestFeaturesArguments{batch}, queries.size());
  const auto results = stream_.read(batch.results, queries.size() * batch.get_result_size());
  pool_.parallel_for(ceil_div(queries.size(), kQueriesPerTask), [&](size_t task_index, size_t) {
    const auto [begin, end] = IndexRange{0, queries.size()}.get_chunk(task_index, kQueriesPerTask);
    for (size_t i = begin; i < end; ++i) {
      SplitQuery& query = *queries[i].query;
      query.best_split =
          finalize_split(batch, &results[i * batch.get_result_size()], query.constraints);
    }
  });
}

SplitInfo SplitFinder::finalize_split(const ScanBatch& batch, int64_t* result,
                                      const NodeConstraints& constraints) const {
  const FeatureRank rank{static_cast<uint64_t>(result[0])};
  if (rank.bits == 0) return {};
  FeatureLayout feature = features_.layouts.at(rank.feature());
  const Histogram histogram{.data = reinterpret_cast<std::byte*>(result + 1),
                            .stride = batch.result_stride,
                            .channel_count = batch.shape.channel_count,
                            .is_wide = true};
  if (const CoarseBins* coarse_bins = features_.coarse_grid.find_coarse_bins(rank.feature())) {
    merge_bins(histogram, feature.bin_count, *coarse_bins);
    feature.bin_count = kCoarseBinCount;
  }
  const HistogramLayout layout{.features = {feature},
                               .bin_count = feature.bin_count,
                               .total_bin = feature.bin_count - 1,
                               .features_with_missing = {}};
  SplitInfo split = split_evaluator_.find_best_split(layout, histogram, constraints);
  const uint32_t encoded_gain =
      FeatureRank::encode_gain(std::bit_cast<uint32_t>(split.proxy_gain + 0.0F));
  if (FeatureRank::from_parts(encoded_gain, rank.feature()).bits != rank.bits) {
    throw DeviceError(
        concat("CUDA device ", stream_.device().index(),
               " computed a split gain that differs from the CPU's: set device='cpu'"));
  }
  features_.coarse_grid.convert_to_feature_bins(split);
  return split;
}

}  // namespace gbdt::cuda
