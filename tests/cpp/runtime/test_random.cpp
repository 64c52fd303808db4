#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("derive_seed matches the SplitMix64 sequence of seed 0") {
  CHECK(derive_seed(0, 0) == 0xE220A8397B1DCDAF);
  CHECK(derive_seed(0, 1) == 0x6E789E6AA1B965F4);
}

TEST_CASE("permute_index and sample_permutation are permutations") {
  for (const size_t count : {1, 2, 3, 64, 65, 1000}) {
    std::vector<uint32_t> identity(count);
    std::iota(identity.begin(), identity.end(), 0);
    std::vector<uint32_t> permuted(count);
    for (size_t i = 0; i < count; ++i) permuted[i] = permute_index(derive_seed(3, 0), i, count);
    for (std::vector<uint32_t> indices : {permuted, sample_permutation(3, count)}) {
      if (count >= 64) CHECK(indices != identity);
      std::ranges::sort(indices);
      CHECK(indices == identity);
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
