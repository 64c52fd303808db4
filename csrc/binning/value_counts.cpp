#include "binning/value_counts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace gbdt {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kEmptyEntryBits = kSignBit;  // -0.0, which is never stored

// Adding 0.0 converts -0.0 to 0.0.
uint64_t get_canonical_bits(double value) { return std::bit_cast<uint64_t>(value + 0.0); }

uint64_t hash_bits(uint64_t bits) { return (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL; }

// Returns an integer with the same order as `value`. Negation, unlike a complement, preserves the
// trailing zero bits of a widened float, which radix_sort skips.
uint64_t to_sort_key(double value) {
  const uint64_t bits = get_canonical_bits(value);
  return (bits & kSignBit) != 0 ? -bits : bits | kSignBit;
}

double from_sort_key(uint64_t key) {
  return std::bit_cast<double>((key & kSignBit) != 0 ? key ^ kSignBit : -key);
}

// Sorts from the least significant digit, over only the bits that vary.
void radix_sort(std::vector<uint64_t>& keys) {
  constexpr int kDigitBits = 12;
  constexpr uint64_t kRadix = 1 << kDigitBits;
  uint64_t varying_bits = 0;
  for (const uint64_t key : keys) varying_bits |= key ^ keys.front();
  std::vector<uint64_t> scratch(keys.size());
  for (int shift = std::countr_zero(varying_bits); shift < 64 && varying_bits >> shift != 0;
       shift += kDigitBits) {
    std::array<uint32_t, kRadix> offsets{};
    for (const uint64_t key : keys) ++offsets[(key >> shift) % kRadix];
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0U);
    for (const uint64_t key : keys) scratch[offsets[(key >> shift) % kRadix]++] = key;
    keys.swap(scratch);
  }
}

// Omits NaN, and converts -0.0 to 0.0.
std::vector<double> sort_non_missing(std::span<const double> values) {
  constexpr size_t kMaxBitonicSortSize = 4096;
  std::vector<double> result(values.size());
  size_t count = 0;
  for (const double value : values) {
    result[count] = value + 0.0;
    count += std::isnan(value) ? 0 : 1;
  }
  result.resize(count);
  if (count <= kMaxBitonicSortSize) {
    result.resize(std::bit_ceil(std::max<size_t>(count, 8)),
                  std::numeric_limits<double>::infinity());
    get_kernels<SortKernels>().sort(result);
    result.resize(count);
    return result;
  }
  std::vector<uint64_t> keys(count);
  std::ranges::transform(result, keys.begin(), to_sort_key);
  radix_sort(keys);
  std::ranges::transform(keys, result.begin(), from_sort_key);
  return result;
}

}  // namespace

ValueCounter::ValueCounter(size_t max_distinct_count)
    : max_distinct_count_(max_distinct_count),
      entries_(std::bit_ceil(3 * max_distinct_count + 4), HashEntry{kEmptyEntryBits, 0}) {}

void ValueCounter::add(std::span<const double> values) {
  const int shift = std::countl_zero(entries_.size()) + 1;
  HashEntry* entries = entries_.data();
  for (const double value : values) {
    const uint64_t bits = get_canonical_bits(value);
    const size_t index = hash_bits(bits) >> shift;
    if (entries[index].bits == bits) [[likely]] {
      ++entries[index].count;
    } else {
      insert(bits, index, 1);
      if (has_exceeded_limit()) return;
    }
  }
}

void ValueCounter::serialize(MessageWriter& writer) const {
  writer.write(has_exceeded_limit());
  writer.write(has_missing_);
  writer.write(has_exceeded_limit() ? std::vector<ValueCount>() : get_sorted_counts());
}

void ValueCounter::merge(MessageReader& reader) {
  if (reader.read<bool>()) distinct_count_ = max_distinct_count_ + 1;
  has_missing_ |= reader.read<bool>();
  const int shift = std::countl_zero(entries_.size()) + 1;
  for (const auto [value, count] : reader.read<std::vector<ValueCount>>()) {
    const uint64_t bits = get_canonical_bits(value);
    if (!has_exceeded_limit()) insert(bits, hash_bits(bits) >> shift, count);
  }
}

void ValueCounter::insert(uint64_t bits, size_t index, uint64_t count) {
  if (std::isnan(std::bit_cast<double>(bits))) {
    has_missing_ = true;
    return;
  }
  while (entries_[index].bits != bits && entries_[index].bits != kEmptyEntryBits) {
    index = (index + 1) & (entries_.size() - 1);
  }
  entries_[index].bits = bits;
  if (entries_[index].count == 0) ++distinct_count_;
  entries_[index].count += count;
}

std::vector<ValueCount> ValueCounter::get_sorted_counts() const {
  std::vector<ValueCount> counts;
  for (const HashEntry& entry : entries_) {
    if (entry.count > 0) counts.push_back({std::bit_cast<double>(entry.bits), entry.count});
  }
  std::ranges::sort(counts, {}, &ValueCount::value);
  return counts;
}

std::vector<ValueCount> sort_and_count(std::span<const double> values) {
  const std::vector<double> sorted_values = sort_non_missing(values);
  std::vector<ValueCount> counts(sorted_values.size());
  size_t distinct_count = 0;
  size_t run_begin = 0;
  for (size_t i = 0; i < sorted_values.size(); ++i) {
    if (i + 1 < sorted_values.size() && sorted_values[i + 1] == sorted_values[i]) continue;
    counts[distinct_count++] = {sorted_values[i], i + 1 - run_begin};
    run_begin = i + 1;
  }
  counts.resize(distinct_count);
  return counts;
}

}  // namespace gbdt
