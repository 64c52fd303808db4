// Groups the indices in [0, count) by a small integer key, with a counting sort.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/assert.hpp"

namespace gbdt {

struct BucketIndex {
  std::vector<uint32_t> indices;        // ascending within each bucket
  std::vector<uint32_t> bucket_starts;  // offsets into `indices`, by key

  // get_key(index) must be less than `key_count`.
  template <class GetKey>
  BucketIndex(size_t count, size_t key_count, const GetKey& get_key)
      : indices(count), bucket_starts(key_count + 2) {
    for (uint32_t index = 0; index < count; ++index) {
      GBDT_ASSERT(static_cast<size_t>(get_key(index)) < key_count);
      ++bucket_starts[get_key(index) + size_t{2}];
    }
    std::partial_sum(bucket_starts.begin(), bucket_starts.end(), bucket_starts.begin());
    for (uint32_t index = 0; index < count; ++index)
      indices[bucket_starts[get_key(index) + size_t{1}]++] = index;
  }

  std::span<const uint32_t> operator[](size_t key) const {
    GBDT_ASSERT(key + 2 < bucket_starts.size());
    return std::span(indices).subspan(bucket_starts[key],
                                      bucket_starts[key + 1] - bucket_starts[key]);
  }
};

}  // namespace gbdt
