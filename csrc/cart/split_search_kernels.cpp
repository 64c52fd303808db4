#include "cart/split_search.hpp"
#include "runtime/index_range.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kVectorWidth = kLanes<int32_t>;
constexpr float kInvalidGain = -std::numeric_limits<float>::infinity();

BinInterval compute_bin_interval(const BinIndex* bins, size_t item_count) {
  BinIndex low = 255;
  BinIndex high = 0;
  for (size_t i = 0; i < item_count; ++i) {
    low = std::min(low, bins[i]);
    high = std::max(high, bins[i]);
  }
  return {low, high};
}

// N channels over the same items, each with the array that receives its left sums.
template <size_t N>
struct ChannelBatch {
  std::array<const int32_t*, N> values;
  std::array<int32_t*, N> left_sums;
  IndexRange items;
};

enum class SumMethod : uint8_t { item_vectors, candidate_vectors, histogram };

// The thresholds to evaluate, and three ways to compute the sums to the left of each.
struct CandidateThresholds {
  const BinIndex* bins;
  int32_t first_bin;
  size_t count;
  bool uses_item_bins;  // the thresholds are `bins`, rather than consecutive from `first_bin`

  Ints load_thresholds(size_t index) const {
    if (uses_item_bins) return convert<int32_t>(load<kVectorWidth>(bins + index));
    return iota<Ints>() + (first_bin + static_cast<int32_t>(index));
  }

  // One candidate at a time, in a loop over the items that the compiler vectorizes.
  template <size_t N>
  void sum_by_item_vectors(ChannelBatch<N> batch) const {
    for (size_t index = 0; index < count; ++index) {
      const auto threshold = static_cast<BinIndex>(first_bin + index);
      std::array<int32_t, N> sums{};
      for (size_t i = batch.items.begin; i < batch.items.end; ++i) {
        for (size_t n = 0; n < N; ++n)
          sums[n] += batch.values[n][i] & -int32_t{bins[i] <= threshold};
      }
      for (size_t n = 0; n < N; ++n) store(batch.left_sums[n] + index, splat<Ints>(sums[n]));
    }
  }

  // One vector of candidates at a time.
  template <size_t N>
  void sum_by_candidate_vectors(ChannelBatch<N> batch) const {
    for (size_t index = 0; index < count; index += kVectorWidth) {
      const Ints thresholds = load_thresholds(index);
      Ints sums[N] = {};
      for (size_t i = batch.items.begin; i < batch.items.end; ++i) {
        const Ints goes_left = int32_t{bins[i]} <= thresholds;
        for (size_t n = 0; n < N; ++n)
          sums[n] = goes_left != 0 ? sums[n] + batch.values[n][i] : sums[n];
      }
      for (size_t n = 0; n < N; ++n) store(batch.left_sums[n] + index, sums[n]);
    }
  }

  // Requires every bin to be in [first_bin, first_bin + count].
  template <size_t N>
  void sum_by_histogram(ChannelBatch<N> batch) const {
    const BinIndex* item_bins = bins;
    const size_t lowest_bin = first_bin;
    const size_t bin_count = count;
    for (int32_t* left_sums : batch.left_sums) {
      for (size_t index = 0; index <= bin_count; index += kVectorWidth)
        store(left_sums + index, Ints{});
    }
#pragma GCC unroll 4
    for (size_t i = batch.items.begin; i < batch.items.end; ++i) {
      const size_t bin = item_bins[i] - lowest_bin;
      for (size_t n = 0; n < N; ++n) batch.left_sums[n][bin] += batch.values[n][i];
    }
    for (int32_t* left_sums : batch.left_sums) {
      Ints carry{};
      for (size_t index = 0; index < bin_count; index += kVectorWidth) {
        const Ints sums = compute_prefix_sum(load(left_sums + index));
        store(left_sums + index, sums + carry);
        carry += sums[kVectorWidth - 1];
      }
    }
  }

  template <SumMethod Method, size_t N>
  void compute_left_sums(ChannelBatch<N> batch) const {
    if constexpr (Method == SumMethod::item_vectors) {
      sum_by_item_vectors(batch);
    } else if constexpr (Method == SumMethod::candidate_vectors) {
      sum_by_candidate_vectors(batch);
    } else {
      sum_by_histogram(batch);
    }
  }
};

// Writes to `left_sums`, kPrefixSumStride apart: the weights, the row counts, then each target.
template <SumMethod Method>
void sum_channels(const RowStatistics& statistics, const CandidateThresholds& candidates,
                  int32_t* left_sums) {
  int32_t* target_sums = left_sums + 2 * kPrefixSumStride;
  const IndexRange all_items{0, statistics.item_count()};
  if (!statistics.has_class_targets) {
    candidates.compute_left_sums<Method, 2>(
        {.values = {statistics.weights.values, statistics.targets[0].values},
         .left_sums = {left_sums, target_sums},
         .items = all_items});
  }
  if (statistics.row_counts.values != nullptr) {
    candidates.compute_left_sums<Method, 1>({.values = {statistics.row_counts.values},
                                             .left_sums = {left_sums + kPrefixSumStride},
                                             .items = all_items});
  }
  for (size_t k = statistics.has_class_targets ? 0 : 1; k < statistics.targets.size(); ++k) {
    const StatisticChannel& target = statistics.targets[k];
    candidates.compute_left_sums<Method, 1>({.values = {target.values},
                                             .left_sums = {target_sums + k * kPrefixSumStride},
                                             .items = {target.begin, target.end}});
  }
}

// `target_sums` are the left sums of one vector of candidates. The gain is computed from each sum's
// deviation from its expected value, which keeps the precision that a difference of two impurities
// would lose.
Floats compute_squared_error_gain(const RowStatistics& statistics, const int32_t* target_sums,
                                  Floats left_weight, Floats right_weight) {
  const auto total_weight = static_cast<float>(statistics.weights.total);
  const Floats left_fraction = left_weight * (1 / total_weight);
  Floats sum_of_squares{};
  for (size_t k = 0; k < statistics.targets.size(); ++k) {
    const Floats deviation = convert<float>(load(target_sums + k * kPrefixSumStride)) -
                             left_fraction * static_cast<float>(statistics.targets[k].total);
    sum_of_squares += deviation * deviation;
  }
  return sum_of_squares * total_weight / (left_weight * right_weight);
}

// Also the gain of the Poisson criterion, which has the same formula.
Floats compute_entropy_gain(const RowStatistics& statistics, const int32_t* target_sums,
                            Ints left_weights) {
  constexpr size_t kHalfWidth = kLanes<double>;
  int32_t weights[kVectorWidth];
  float gains[kVectorWidth];
  store(weights, left_weights);
  for (size_t lane = 0; lane < kVectorWidth; lane += kHalfWidth) {
    const Doubles left_weight = convert<double>(load<kHalfWidth>(weights + lane));
    const double total_weight = statistics.weights.total;
    Doubles gain{};
    for (size_t k = 0; k < statistics.targets.size(); ++k) {
      const double total = statistics.targets[k].total;
      const Doubles left_sum =
          convert<double>(load<kHalfWidth>(target_sums + k * kPrefixSumStride + lane));
      const auto compute_term = [&](Doubles child_sum, Doubles child_weight) {
        return child_sum > 0 ? child_sum * log(child_sum * total_weight / (child_weight * total))
                             : Doubles{};
      };
      gain += compute_term(left_sum, left_weight) +
              compute_term(total - left_sum, total_weight - left_weight);
    }
    store(gains + lane, convert<float>(gain));
  }
  return load(gains);
}

// A mask of the candidates whose children's means satisfy `constraints`: positive under the Poisson
// criterion, and ordered by `monotone_direction`.
Ints compute_valid_mean_mask(const RowStatistics& statistics, const int32_t* target_sums,
                             Floats left_weight, const CartSplitConstraints& constraints) {
  const std::span<const StatisticChannel> targets = statistics.targets;
  auto is_valid = splat<Ints>(-1);
  for (size_t k = 0; constraints.criterion == Criterion::poisson && k < targets.size(); ++k) {
    const Ints left_sum = load(target_sums + k * kPrefixSumStride);
    if (targets[k].total > 0) is_valid &= (left_sum > 0) & (left_sum < targets[k].total);
  }
  if (constraints.monotone_direction == 0) return is_valid;
  const float mean =
      static_cast<float>(targets.back().total) / static_cast<float>(statistics.weights.total);
  const Floats deviation =
      convert<float>(load(target_sums + (targets.size() - 1) * kPrefixSumStride)) -
      left_weight * mean;
  return is_valid & (deviation * static_cast<float>(constraints.monotone_direction) <= 0);
}

CartSplit select_best_candidate(const RowStatistics& statistics,
                                const CandidateThresholds& candidates, BinInterval thresholds,
                                const CartSplitConstraints& constraints, const int32_t* left_sums) {
  auto best_gain = splat<Floats>(kInvalidGain);
  Ints best_bin{};
  for (size_t index = 0; index < candidates.count; index += kVectorWidth) {
    const int32_t* target_sums = left_sums + 2 * kPrefixSumStride + index;
    Ints left_weight = statistics.has_class_targets ? Ints{} : load(left_sums + index);
    for (size_t k = 0; statistics.has_class_targets && k < statistics.targets.size(); ++k)
      left_weight += load(target_sums + k * kPrefixSumStride);
    const Ints right_weight = statistics.weights.total - left_weight;
    const Ints bin = candidates.load_thresholds(index);
    Ints is_valid = (iota<Ints>() < static_cast<int32_t>(candidates.count - index)) &
                    (bin >= thresholds.low) &
                    (min(left_weight, right_weight) >= constraints.min_weight);
    if (statistics.row_counts.values != nullptr) {
      const Ints left_count = load(left_sums + kPrefixSumStride + index);
      is_valid &=
          min(left_count, statistics.row_counts.total - left_count) >= constraints.min_row_count;
    }
    if (constraints.monotone_direction != 0 || constraints.criterion == Criterion::poisson) {
      is_valid &= compute_valid_mean_mask(statistics, target_sums, convert<float>(left_weight),
                                          constraints);
    }
    Floats gain =
        constraints.criterion == Criterion::squared_error
            ? compute_squared_error_gain(statistics, target_sums, convert<float>(left_weight),
                                         convert<float>(right_weight))
            : compute_entropy_gain(statistics, target_sums, left_weight);
    gain = is_valid != 0 ? gain : splat<Floats>(kInvalidGain);
    best_bin = gain > best_gain ? bin : (gain == best_gain ? min(bin, best_bin) : best_bin);
    best_gain = max(gain, best_gain);
  }
  const Floats max_gain = reduce_max(best_gain);
  if (max_gain[0] == kInvalidGain) return {};
  // The lowest bin among the lanes that have `max_gain`, as the maximum of the negated bins.
  const Ints negated_bins = best_gain == max_gain ? -best_bin : splat<Ints>(-256);
  return {.proxy_gain = max_gain[0], .last_left_bin = -reduce_max(negated_bins)[0]};
}

CartSplit find_best_split(const RowStatistics& statistics, const BinIndex* bins,
                          BinInterval bin_interval, BinInterval thresholds,
                          const CartSplitConstraints& constraints, int32_t* scratch) {
  const size_t threshold_count = thresholds.high - thresholds.low + 1;
  const size_t item_count = statistics.item_count();
  CandidateThresholds candidates{.bins = bins,
                                 .first_bin = thresholds.low,
                                 .count = std::min(threshold_count, item_count),
                                 .uses_item_bins = item_count < threshold_count};
  const size_t vector_count = ceil_div(candidates.count, kVectorWidth);
  // Summing and evaluating one vector of histogram bins costs about as much as this many items.
  constexpr size_t kBinVectorCost = 12;
  if (threshold_count <= 3 && item_count >= 64) {
    sum_channels<SumMethod::item_vectors>(statistics, candidates, scratch);
  } else if (vector_count * item_count <=
             2 * item_count + kBinVectorCost * ceil_div(threshold_count, kVectorWidth)) {
    sum_channels<SumMethod::candidate_vectors>(statistics, candidates, scratch);
  } else {
    candidates = {.bins = bins,
                  .first_bin = bin_interval.low,
                  .count = static_cast<size_t>(bin_interval.high - bin_interval.low),
                  .uses_item_bins = false};
    sum_channels<SumMethod::histogram>(statistics, candidates, scratch);
  }
  return select_best_candidate(statistics, candidates, thresholds, constraints, scratch);
}

constexpr CartSplitKernels kTable{compute_bin_interval, find_best_split};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(CartSplitKernels)
