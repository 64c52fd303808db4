// Selects the subsample of rows on which trials run.
#pragma once

#include "training_data/binned_subset.hpp"

namespace gbdt {

// Samples about `max_row_count` rows of `full_dataset`, by group if there are enough groups. The
// sample includes at least one training row and one validation row of each split.
std::vector<RowIndex> sample_trial_rows(const BinnedSubset& full_dataset,
                                        std::span<const CVSplit> splits, size_t max_row_count);

// Returns the positions of `split_rows` in the concatenation of all workers' `sampled_rows`.
std::vector<RowIndex> get_sample_indices(std::span<const RowIndex> split_rows,
                                         std::span<const RowIndex> sampled_rows,
                                         const RowDistribution& row_distribution);

// Replaces `training_input` and `subset` with the rows of `subset` from all workers, so that each
// worker can run the same trials without communication.
void allgather_trial_rows(TrainingInput& training_input, BinnedSubset& subset);

}  // namespace gbdt
