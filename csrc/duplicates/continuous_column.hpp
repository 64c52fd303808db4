// Groups the copies in a table that has only one continuous column. There, equal bins are never
// more frequent than the bin frequencies predict, so the evidence comes from the labels alone.
#pragma once

#include "duplicates/sketch.hpp"

namespace gbdt {

// Returns no groups unless exactly one column of `local_sketch` is continuous, and labels repeat
// within its bins far more often than across adjacent bins. Each bin is then one group. Collective.
RowGroups find_continuous_column_copies(const Sketch& local_sketch);

}  // namespace gbdt
