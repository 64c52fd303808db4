#include "tree/split_scan.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "tree/proxy_gain_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kVectorWidth = kLanes<float>;

// One channel's left and right sums for a vector of consecutive splits, starting at `bin`.
template <class T>
class ChildSums {
 public:
  ChildSums(const Histogram& histogram, size_t channel, int64_t total, ScanRange range)
      : sums_(histogram.channel_data<T>(channel)), total_(static_cast<T>(total)) {
    if (range.missing_left_bin != 0) {
      missing_sum_ = sums_[range.missing_left_bin] - sums_[range.missing_left_bin - 1];
    }
  }

  Floats load_left(size_t bin) const {
    return to_floats(load<kVectorWidth>(sums_ + bin) + missing_sum_);
  }
  Floats load_right(size_t bin) const {
    return to_floats((total_ - missing_sum_) - load<kVectorWidth>(sums_ + bin));
  }

  // A lane is non-negative if both children's sums are at least `min_sum`.
  Ints compute_margin(size_t bin, int64_t min_sum) const {
    const auto sums = load<kVectorWidth>(sums_ + bin);
    const auto minimum = static_cast<T>(min_sum);
    const auto margins =
        (sums + (missing_sum_ - minimum)) | ((total_ - missing_sum_ - minimum) - sums);
    return convert<int32_t>(margins >> (8 * sizeof(T) - 32));
  }

 private:
  static Floats to_floats(Vec<T, kVectorWidth> sums) {
    return convert<float>(convert<std::make_signed_t<T>>(sums));
  }

  const T* sums_;  // unsigned, because the bins past the end are uninitialized and may overflow
  T total_;
  T missing_sum_ = 0;
};

// Computes one output's proxy gain for a vector of consecutive splits.
template <class T>
class ProxyGain {
 public:
  ProxyGain(const ScanNode::Output& output, const Histogram& histogram, size_t output_index,
            ScanRange range)
      : output_(output),
        direction_(static_cast<float>(range.monotone_direction)),
        gradients_(histogram, get_gradient_channel(output_index), output.total.gradient, range),
        hessians_(histogram, get_hessian_channel(output_index), output.total.hessian, range) {}

  const ChildSums<T>& hessians() const { return hessians_; }

  Floats compute_unconstrained(size_t bin) const {
    return compute_unconstrained_gain(output_, gradients_.load_left(bin), hessians_.load_left(bin),
                                      hessians_.load_right(bin));
  }

  Floats compute_constrained(size_t bin) const {
    return compute_constrained_gain(output_, load_left(bin), load_right(bin), direction_);
  }

 private:
  GradientPair<Floats> load_left(size_t bin) const {
    return {gradients_.load_left(bin), hessians_.load_left(bin)};
  }
  GradientPair<Floats> load_right(size_t bin) const {
    return {gradients_.load_right(bin), hessians_.load_right(bin)};
  }

  ScanNode::Output output_;
  float direction_;
  ChildSums<T> gradients_;
  ChildSums<T> hessians_;
};

template <class T, bool IsUnconstrained>
ScanResult scan_splits_as(const ScanNode& node, const Histogram& histogram, ScanRange range) {
  const IndexRange bins = range.bins;
  const ChildSums<T> row_counts(histogram, kCountChannel, node.row_count, range);
  const ProxyGain<T> first_output(node.outputs[0], histogram, 0, range);
  const int64_t min_leaf_rows = node.min_leaf_rows;
  const int64_t min_hessian = node.min_hessian;
  auto best_gains = splat<Floats>(kInvalidGain);
  Ints best_distances{};
  // Each lane's distance to the last bin, which is negative past the end.
  Ints distances = static_cast<int32_t>(bins.size() - 1) - iota<Ints>();
  for (size_t bin = bins.begin; bin < bins.end;
       bin += kVectorWidth, distances -= int32_t{kVectorWidth}) {
    Floats gains = IsUnconstrained ? first_output.compute_unconstrained(bin)
                                   : first_output.compute_constrained(bin);
    for (size_t k = 1; !IsUnconstrained && k < node.outputs.size(); ++k) {
      gains += ProxyGain<T>(node.outputs[k], histogram, k, range).compute_constrained(bin);
    }
    const Ints margin = row_counts.compute_margin(bin, min_leaf_rows) |
                        first_output.hessians().compute_margin(bin, min_hessian) | distances;
    gains = margin < 0 ? splat<Floats>(kInvalidGain) : gains;
    best_distances = gains > best_gains ? distances : best_distances;
    best_gains = max(gains, best_gains);
  }
  const Floats max_gain = reduce_max(best_gains);
  const int32_t max_distance = reduce_max(best_gains == max_gain ? best_distances : Ints{})[0];
  return {max_gain[0], static_cast<uint32_t>(bins.end - 1 - max_distance)};
}

ScanResult scan_splits(const ScanNode& node, const Histogram& histogram, ScanRange range) {
  static constexpr std::array kVariants{
      scan_splits_as<uint32_t, false>, scan_splits_as<uint32_t, true>,
      scan_splits_as<uint64_t, false>, scan_splits_as<uint64_t, true>};
  return kVariants[2 * size_t{histogram.is_wide} + size_t{node.is_unconstrained}](node, histogram,
                                                                                  range);
}

constexpr ScanKernels kTable{scan_splits};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(ScanKernels)
