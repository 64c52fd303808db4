// The distinct values of a column and the row count of each, from which bin thresholds are chosen.
// 0.0 and -0.0 count as one value.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "distributed/wire_format.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct ValueCount {
  double value;
  uint64_t count;
};

// Counts values exactly in a hash table, and stops once more than `max_distinct_count` are
// distinct.
class ValueCounter {
 public:
  explicit ValueCounter(size_t max_distinct_count);

  void add(std::span<const double> values);
  void serialize(MessageWriter& writer) const;
  // Merges the counts that another worker serialized.
  void merge(MessageReader& reader);

  bool has_exceeded_limit() const { return distinct_count_ > max_distinct_count_; }
  bool has_missing() const { return has_missing_; }
  std::vector<ValueCount> get_sorted_counts() const;

 private:
  struct HashEntry {
    uint64_t bits;
    uint64_t count;
  };

  // Probes linearly from entries_[index].
  void insert(uint64_t bits, size_t index, uint64_t count);

  size_t max_distinct_count_;
  std::vector<HashEntry> entries_;  // open addressing
  size_t distinct_count_ = 0;
  bool has_missing_ = false;
};

// Counts any number of distinct values by sorting them. Omits NaN.
std::vector<ValueCount> sort_and_count(std::span<const double> values);

struct SortKernels {
  // The size must be a power of two and at least 8, and no value may be NaN.
  void (*sort)(std::span<double> values);
};
GBDT_DECLARE_KERNELS(SortKernels);

}  // namespace gbdt
