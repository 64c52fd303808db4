// Groups rows by the ids that the caller has specified.
#pragma once

#include "data/label_info.hpp"

namespace gbdt {

// `ids` has a value for each local row. Equal ids on different workers are one group. Collective.
inline RowGroups group_rows_by_id(const Column& ids, const RowDistribution& distribution) {
  if (!distribution.is_distributed()) return {ids, distribution.local_row_count()};
  std::vector<uint32_t> local_ids(distribution.local_row_count());
  for_each_value<int64_t>(ids, local_ids.size(),
                          [&](size_t row, size_t id) { local_ids[row] = id; });
  RowGroups groups =
      RowGroups::make_inferred(distribution.allgather_values(std::move(local_ids)), distribution);
  groups.is_inferred = false;
  return groups;
}

}  // namespace gbdt
