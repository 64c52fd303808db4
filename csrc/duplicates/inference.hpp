// Infers groups of rows that are not independent: exact copies, near copies and repeated entities.
//
// 1. sketch: each row becomes at most 64 bytes.
// 2. neighbor_sample, key_search, match_rules: the neighbors of a sample of the rows suggest key
//    columns or a radius. If they suggest neither, the search ends.
// 3. linkage: each rule is applied to all the rows.
// 4. The result is from the first rule whose groups' labels agree far more than other neighbors'.
//    Rows that repeat because a table has few distinct values fail step 3 or 4, and new data would
//    repeat them too. A rule from overlapping_copies is tested on the sample instead.
// 5. Otherwise continuous_column and text_copies test for copies that steps 2 to 4 cannot detect.
#pragma once

#include "binning/binned_dataset.hpp"
#include "data/label_info.hpp"

namespace gbdt {

// Returns no groups if the rows appear independent. Collective.
RowGroups find_duplicate_groups(const BinnedDataset& dataset, const LabelInfo& label_info,
                                ThreadPool& pool);

}  // namespace gbdt
