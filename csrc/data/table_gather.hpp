// Collects the rows of a distributed table on every worker.
#pragma once

#include "data/table.hpp"
#include "distributed/row_distribution.hpp"

namespace gbdt {

// Returns a table of all the global rows. `table` has the local rows. Collective.
TableView allgather_table(const TableView& table, const RowDistribution& row_distribution);

// Returns the same stratified sample of at most `max_row_count` rows on every worker. Collective.
TableView allgather_row_sample(const TableView& table, const RowDistribution& row_distribution,
                               size_t max_row_count);

}  // namespace gbdt
