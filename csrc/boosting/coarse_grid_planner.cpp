#include "boosting/coarse_grid_planner.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

constexpr size_t kCycleRounds = 16;
// Changing the grid costs a pass over the bins, about a tenth of a tree.
constexpr size_t kRoundsPerGrid = 5;
constexpr double kGainDecay = 0.5;  // for each grid
// One candidate in this many keeps all its bins.
constexpr size_t kCandidatesPerExactFeature = 7;
// The fraction of a feature's coarse thresholds that follow its gain. The rest are evenly spaced.
constexpr double kGainThresholdFraction = 0.25;

// A feature with fewer bins often shares a byte with others without any merging.
constexpr size_t kMinCandidateBins = 2 * kCoarseBinCount + 2;
// With fewer candidates, the cost per row of a histogram dominates the cost per feature.
constexpr size_t kMinAutoCandidates = 16;
constexpr size_t kMinAutoRows = 4096;
// Automatic mode samples rows for its small trees, so the cost per bin dominates sooner. It also
// averages several folds, so it does not depend on the exact thresholds of one tree.
constexpr size_t kMinAutoModeCandidates = 8;
constexpr size_t kModeSampleRows = 1024;

// Returns the number of candidates from which the search is coarse, or SIZE_MAX if it never is.
size_t get_min_candidate_count(const BoostingParameters& parameters, size_t row_count) {
  if (parameters.split_search) return parameters.split_search == "coarse" ? 1 : SIZE_MAX;
  if (parameters.is_automatic()) return kMinAutoModeCandidates;
  return row_count < kMinAutoRows || parameters.random_cuts == true ? SIZE_MAX : kMinAutoCandidates;
}

// Removes the features that have over three quarters of their rows in one bin. They are faster in
// sparse storage or in a bundle.
void remove_mostly_constant_features(std::vector<FeatureIndex>& features,
                                     const BinnedMatrix& matrix,
                                     const RowDistribution& row_distribution, ThreadPool& pool) {
  constexpr size_t kMaxBins = 256;
  const RowSubset sample_rows = row_distribution.sample_rows(kModeSampleRows);
  const BinnedMatrix sample = sample_rows ? matrix.select_rows(*sample_rows, pool) : matrix;
  std::vector<uint64_t> row_counts(features.size() * kMaxBins);
  AlignedBuffer<BinIndex> scratch(sample.row_count());
  for (size_t i = 0; i < features.size(); ++i) {
    const BinIndex* bins = sample.read_bins(features[i], {0, sample.row_count()}, scratch.data());
    for (const BinIndex bin : std::span(bins, sample.row_count())) ++row_counts[i * kMaxBins + bin];
  }
  row_distribution.allreduce_sum(std::span(row_counts));
  size_t kept_count = 0;
  for (size_t i = 0; i < features.size(); ++i) {
    const auto counts = std::span(row_counts).subspan(i * kMaxBins, kMaxBins);
    if (4 * std::ranges::max(counts) <= 3 * std::reduce(counts.begin(), counts.end())) {
      features[kept_count++] = features[i];
    }
  }
  features.resize(kept_count);
}

// Returns the cumulative distribution of the thresholds: a mixture of the uniform distribution and
// of the gains. A gain also covers both adjacent thresholds, because isolating a bin takes two
// splits, of which only the second has a high gain.
std::vector<double> compute_threshold_distribution(std::span<const double> gains) {
  std::vector<double> cumulative(gains.size());
  double total = 0;
  for (size_t i = 0; i < gains.size(); ++i) {
    total += gains[i] + (i > 0 ? gains[i - 1] : 0) + (i + 1 < gains.size() ? gains[i + 1] : 0);
    cumulative[i] = total;
  }
  for (size_t i = 0; i < gains.size(); ++i) {
    const double uniform = static_cast<double>(i + 1) / static_cast<double>(gains.size());
    cumulative[i] = std::isnormal(total)
                        ? uniform + kGainThresholdFraction * (cumulative[i] / total - uniform)
                        : uniform;
  }
  return cumulative;
}

// Takes a systematic sample of the thresholds. `offset` is in [0, 1).
CoarseBins sample_coarse_bins(std::span<const double> threshold_gains, double offset) {
  constexpr size_t kThresholdCount = kCoarseBinCount - 2;
  const std::vector<double> cumulative = compute_threshold_distribution(threshold_gains);
  CoarseBins coarse_bins{};
  size_t bin = 0;
  for (size_t i = 0; i < kThresholdCount; ++i) {
    const double quantile = (static_cast<double>(i) + offset) / kThresholdCount;
    const size_t max_bin = cumulative.size() - (kThresholdCount - i);
    while (bin < max_bin && cumulative[bin] <= quantile) ++bin;
    coarse_bins.last_bins[i] = static_cast<BinIndex>(bin++);
  }
  coarse_bins.last_bins.back() = static_cast<BinIndex>(cumulative.size());
  return coarse_bins;
}

// The multiples of the golden ratio cover [0, 1) evenly, however many are taken.
double compute_grid_offset(size_t index) {
  constexpr uint32_t kGoldenRatio = 0x9E3779B9;
  return static_cast<uint32_t>(index * kGoldenRatio) * 0x1p-32;
}

}  // namespace

std::vector<FeatureIndex> select_coarse_candidates(const BoostingParameters& parameters,
                                                   const BinnedMatrix& matrix,
                                                   const RowDistribution& row_distribution,
                                                   ThreadPool& pool) {
  const size_t min_candidate_count =
      get_min_candidate_count(parameters, row_distribution.global_row_count());
  if (matrix.features().size() < min_candidate_count) return {};
  std::vector<FeatureIndex> candidates;
  for (FeatureIndex index = 0; index < matrix.features().size(); ++index) {
    const Feature& feature = matrix.features()[index];
    if (!feature.is_categorical && feature.bin_count() >= kMinCandidateBins) {
      candidates.push_back(index);
    }
  }
  if (candidates.size() < min_candidate_count) return {};
  remove_mostly_constant_features(candidates, matrix, row_distribution, pool);
  if (candidates.size() < min_candidate_count) return {};
  return candidates;
}

CoarseGridPlanner::CoarseGridPlanner(std::span<const Feature> features,
                                     std::span<const FeatureIndex> candidates)
    : features_(features) {
  GBDT_ASSERT(!candidates.empty());
  for (const FeatureIndex feature : candidates) {
    candidates_.push_back(
        {.feature = feature,
         .threshold_gains = std::vector<double>(features[feature].thresholds.size())});
  }
  std::ranges::stable_sort(candidates_, {}, [&](const Candidate& candidate) {
    return features[candidate.feature].slot;
  });
}

void CoarseGridPlanner::record_round(std::span<const Tree> trees) {
  for (const Tree& tree : trees) {
    // The outputs of a round's trees may have different units, so each tree gets the same weight.
    double total_gain = 0;
    for (const Tree::Split& split : tree.splits) total_gain += split.gain;
    for (Tree::Split split : tree.splits) {
      if (trees.size() > 1) split.gain /= total_gain;
      record_split(split);
    }
  }
  const size_t cycle_round = ++round_count_ % kCycleRounds;
  if (cycle_round == 0) {
    grid_ = {};
    has_grid_changed_ = true;
  } else if ((cycle_round - 1) % kRoundsPerGrid == 0) {
    update_grid();
    has_grid_changed_ = true;
  }
}

std::optional<CoarseGrid> CoarseGridPlanner::take_changed_grid() {
  return std::exchange(has_grid_changed_, false) ? std::optional(grid_) : std::nullopt;
}

// A slot with more than 255 bins has several features. A split on missingness has no threshold.
void CoarseGridPlanner::record_split(const Tree::Split& split) {
  if (!(split.gain > 0)) return;
  const auto get_slot = [&](const Candidate& candidate) {
    return features_[candidate.feature].slot;
  };
  for (Candidate& candidate : std::ranges::equal_range(candidates_, split.slot, {}, get_slot)) {
    const std::vector<double>& thresholds = features_[candidate.feature].thresholds;
    if (split.threshold < thresholds.front() || split.threshold > thresholds.back()) continue;
    candidate.gain += split.gain;
    if (grid_.find_coarse_bins(candidate.feature) == nullptr) {
      const size_t bin = std::ranges::lower_bound(thresholds, split.threshold) - thresholds.begin();
      candidate.threshold_gains[bin] += split.gain;
    }
  }
}

void CoarseGridPlanner::update_grid() {
  std::vector<size_t> ranking(candidates_.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, std::greater(), [&](size_t i) { return candidates_[i].gain; });
  const size_t exact_count =
      (ranking.size() + kCandidatesPerExactFeature / 2) / kCandidatesPerExactFeature;
  grid_.features.assign(features_.size(), std::nullopt);
  for (const size_t i : std::span(ranking).subspan(exact_count)) {
    grid_.features[candidates_[i].feature] =
        sample_coarse_bins(candidates_[i].threshold_gains, compute_grid_offset(grid_count_ + i));
  }
  ++grid_count_;
  for (Candidate& candidate : candidates_) {
    candidate.gain *= kGainDecay;
    for (double& gain : candidate.threshold_gains) gain *= kGainDecay;
  }
}

}  // namespace gbdt
