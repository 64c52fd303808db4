#include "explain/sample_masks.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr uint64_t kLowBitOfEachByte = 0x0101010101010101;

UnsignedLongs splat_byte(uint64_t byte) { return splat<UnsignedLongs>(byte * kLowBitOfEachByte); }

// Calls visit(row, shift) for the first row of each byte of the vector that starts at `word`.
[[gnu::always_inline]] inline void for_each_byte(size_t word, size_t row_count, const auto& visit) {
  const size_t first_row = word / 8 * kTileRowCount + word % 8;
  if (first_row + kTileRowCount - 8 < row_count) {
#pragma GCC unroll 8
    for (size_t shift = 0; shift < 64; shift += 8) visit(first_row + shift, shift);
  } else {
    for (size_t shift = 0; first_row + shift < row_count; shift += 8)
      visit(first_row + shift, shift);
  }
}

// Toggles the bits `samples` of each row for which get_values(row) is not NaN and takes the branch
// that NaN does not.
template <class GetValues>
void toggle_opposite_branch(const Tree::Split& split, const GetValues& get_values, uint64_t samples,
                            size_t row_count, uint64_t* masks) {
  const auto threshold = splat<Doubles>(split.threshold);
  const auto toggle_where = [&](const auto& is_opposite) {
    for (size_t word = 0; word < get_mask_word_count(row_count); word += kLanes<double>) {
      UnsignedLongs bits{};
      for_each_byte(word, row_count, [&](size_t row, size_t shift) {
        bits |=
            reinterpret<UnsignedLongs>(is_opposite(get_values(row))) & (uint64_t{0xFF} << shift);
      });
      store(masks + word, load(masks + word) ^ (bits & splat_byte(samples)));
    }
  };
  if (split.missing_left) {
    toggle_where([threshold](Doubles values) { return values > threshold; });
  } else {
    toggle_where([threshold](Doubles values) { return values <= threshold; });
  }
}

void fill_missing_branch(const Tree::Split& split, size_t row_count, uint64_t* left_masks) {
  std::fill_n(left_masks, get_mask_word_count(row_count), split.missing_left ? ~uint64_t{0} : 0);
}

void compare_values(const Tree::Split& split, const double* values, size_t row_count,
                    uint64_t* left_masks) {
  fill_missing_branch(split, row_count, left_masks);
  toggle_opposite_branch(
      split, [values](size_t row) { return load(values + row); }, kAllSamples, row_count,
      left_masks);
}

// The vector form of ArithmeticNode::apply.
template <ArithmeticNode::Operation Operation>
[[gnu::always_inline]] inline Doubles apply_operation(Doubles left, Doubles right, double factor) {
  if constexpr (Operation == ArithmeticNode::Operation::sum) return left + right * factor;
  if constexpr (Operation == ArithmeticNode::Operation::product) return left * (right * factor);
  return left / (right * factor + 0.0);
}

template <ArithmeticNode::Operation Operation>
void compare_operation(const ArithmeticHybrids& hybrids, size_t row_count, uint64_t* left_masks) {
  const double factor = hybrids.node.factor;
  for (size_t sample = 0; sample < kGroupSampleCount; ++sample) {
    const size_t side = (hybrids.is_left_explained >> sample & 1) != 0 ? 0 : 1;
    const double* explained = hybrids.explained_inputs[side];
    const auto background = splat<Doubles>(hybrids.background_inputs[1 - side][sample]);
    const auto apply_to_left = [=](size_t row) {
      return apply_operation<Operation>(load(explained + row), background, factor);
    };
    const auto apply_to_right = [=](size_t row) {
      return apply_operation<Operation>(background, load(explained + row), factor);
    };
    if (side == 0) {
      toggle_opposite_branch(hybrids.split, apply_to_left, 1U << sample, row_count, left_masks);
    } else {
      toggle_opposite_branch(hybrids.split, apply_to_right, 1U << sample, row_count, left_masks);
    }
  }
}

void compare_hybrids(const ArithmeticHybrids& hybrids, size_t row_count, uint64_t* left_masks) {
  using enum ArithmeticNode::Operation;
  fill_missing_branch(hybrids.split, row_count, left_masks);
  switch (hybrids.node.operation) {
    case sum:
      compare_operation<sum>(hybrids, row_count, left_masks);
      break;
    case product:
      compare_operation<product>(hybrids, row_count, left_masks);
      break;
    case ratio:
      compare_operation<ratio>(hybrids, row_count, left_masks);
      break;
  }
}

// Returns, in each byte, the total population count of that byte of `first` and of `second`.
[[gnu::always_inline]] inline UnsignedLongs count_byte_bits(UnsignedLongs first,
                                                            UnsignedLongs second) {
  const auto count_nibble_bits = [](UnsignedLongs bits) {
    bits -= bits >> 1 & splat_byte(0x55);
    return (bits & splat_byte(0x33)) + (bits >> 2 & splat_byte(0x33));
  };
  const UnsignedLongs counts = count_nibble_bits(first) + count_nibble_bits(second);
  return (counts & splat_byte(0x0F)) + (counts >> 4 & splat_byte(0x0F));
}

void run_step(const SplitStep step, size_t word_count) {
  const auto select_left = [&](const BranchSelector& selector, size_t word) {
    return (load(step.explained_left + word) & splat_byte(selector.uses_explained)) |
           (load(step.hybrid_left + word) & splat_byte(selector.uses_hybrid)) |
           splat_byte(selector.background_left);
  };
  const auto write_child = [&](size_t child, size_t word, UnsignedLongs without_feature,
                               UnsignedLongs with_feature) {
    if (step.outputs[child] == nullptr) return;
    uint64_t* output = step.outputs[child] + word;
    if (step.is_counted[child]) {
      store(output, load(output) + count_byte_bits(with_feature, ~without_feature));
    } else {
      store(output, without_feature);
      store(output + word_count, with_feature);
    }
  };
  for (size_t word = 0; word < word_count; word += kLanes<uint64_t>) {
    const UnsignedLongs without_feature = load(step.node_masks + word);
    const UnsignedLongs with_feature = load(step.node_masks + word_count + word);
    const UnsignedLongs left_without = select_left(step.selectors[0], word);
    const UnsignedLongs left_with = select_left(step.selectors[1], word);
    write_child(0, word, without_feature & left_without, with_feature & left_with);
    write_child(1, word, without_feature & ~left_without, with_feature & ~left_with);
  }
}

void run_steps(std::span<const SplitStep> steps, size_t row_count) {
  for (const SplitStep& step : steps) run_step(step, get_mask_word_count(row_count));
}

// AVX2 cannot convert 64-bit integers, so each counter becomes the low mantissa bits of 2^52.
void add_counters(const uint64_t* counters, double offset, double scale, size_t row_count,
                  double* sums) {
  constexpr double kMantissaUnit = 0x1p52;
  for (size_t word = 0; word < get_mask_word_count(row_count); word += kLanes<double>) {
    const UnsignedLongs bytes = load(counters + word);
    for_each_byte(word, row_count, [&](size_t row, size_t shift) {
      const Doubles counts =
          reinterpret<Doubles>((bytes >> shift & 0xFF) | std::bit_cast<uint64_t>(kMantissaUnit)) -
          kMantissaUnit;
      store(sums + row, load(sums + row) + (counts + offset) * scale);
    });
  }
}

constexpr SampleMaskKernels kTable{.compare_values = compare_values,
                                   .compare_hybrids = compare_hybrids,
                                   .run_steps = run_steps,
                                   .add_counters = add_counters};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SampleMaskKernels)
