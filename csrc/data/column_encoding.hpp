// Encodes one input column as a column of a TableView, according to its ColumnSchema.
#pragma once

#include "data/column_scan.hpp"

namespace gbdt {

// One column of a TableView, with the owners of its storage.
struct EncodedColumn {
  Column values;
  SharedOwners owners;
  std::shared_ptr<NgramLists> ngram_lists;  // set for a text column
};

// Only the scan's selected rows are checked, and valid in the result.
EncodedColumn encode_column(const Schema& schema, size_t column, const ColumnScan& scan,
                            ThreadPool& pool);

}  // namespace gbdt
