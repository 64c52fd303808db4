// Groups rows that repeat a sentence and its label, which the binned columns may not reveal.
#pragma once

#include "binning/binned_dataset.hpp"
#include "data/label_info.hpp"

namespace gbdt {

// Returns no groups unless some text column has repeated sentences whose labels nearly always
// agree. Collective.
RowGroups find_text_copies(const BinnedDataset& dataset, const LabelInfo& label_info,
                           ThreadPool& pool);

}  // namespace gbdt
