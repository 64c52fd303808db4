#include "features/stages.hpp"

#include "runtime/random.hpp"

namespace gbdt {

BucketIndex assign_stages(const RowDistribution& row_distribution, const RowGroups& groups,
                          uint64_t seed) {
  std::vector<uint8_t> stages(row_distribution.local_row_count());
  row_distribution.for_each_row([&](size_t row, size_t global_row) {
    stages[row] = sample_integer(seed, global_row, kStageCount);
  });
  for (size_t group = 0; group < groups.size(); ++group) {
    const size_t stage = permute_index(seed, group, groups.size()) * kStageCount / groups.size();
    for (const RowIndex row : groups[group]) stages[row] = stage;
  }
  return {stages.size(), kStageCount, [&](size_t row) { return stages[row]; }};
}

}  // namespace gbdt
